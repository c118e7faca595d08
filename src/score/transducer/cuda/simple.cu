// The scores of a joiner that only adds its two inputs, and their gradient, as in cpu/simple.rs.
// simple.rs explains the method. A warp takes each row of logits.

#include "../../summary.cuh"
#include "grids.cuh"

// Probabilities are kept times this.
constexpr float BOOST = 0x1p50f;

template <typename Real>
struct RowSummary {
  Real peak, log_sum;
};

template <typename Real>
struct Side {
  const Real* logits;
  Real* probabilities;
  RowSummary<Real>* summaries;
  Real* gradient;
};

// A row of `lm`, of `am`, or the unigram.
template <typename Real>
struct Row {
  const Real* logits;
  Real peak;

  __device__ Real operator[](u32 label) const { return logits[label] - peak; }
};

template <typename Real>
struct SimpleJob {
  Batch batch;
  u64 lm_rows, classes, blank;
  Constant joint_scale, lm_only_scale, am_only_scale;
  Constant least_sum;
  Side<Real> lm, am;
  Real* unigram;
  Real* sums;
  Arcs<Real> scores;
  ArcGradients<Real> of_arcs;
  Real* shares;
  Real* of_unigram;

  __device__ u32 utterances() const { return batch.grids.utterances; }
  __device__ u32 frames() const { return batch.grids.frames; }
  __device__ u32 nodes() const { return batch.grids.symbols + 1; }
  __device__ bool has_unigram() const { return lm_rows > nodes(); }
  __device__ Real joint() const { return joint_scale.as<Real>(); }
  __device__ Real lm_only() const { return lm_only_scale.as<Real>(); }
  __device__ Real am_only() const { return am_only_scale.as<Real>(); }

  __device__ const Real* lm_logits(u32 utterance, u32 row) const {
    return row < nodes() ? lm.logits + (u64(utterance) * nodes() + row) * classes : unigram;
  }

  __device__ Row<Real> lm_row(u32 utterance, u32 row) const {
    return {lm_logits(utterance, row), lm.summaries[utterance * lm_rows + row].peak};
  }

  __device__ Row<Real> am_row(u32 utterance, u32 frame) const {
    const u64 row = u64(utterance) * frames() + frame;
    return {am.logits + row * classes, am.summaries[row].peak};
  }

  __device__ u64 pair(u32 utterance, u32 row, u32 frame) const {
    return (utterance * lm_rows + row) * frames() + frame;
  }

  // Whether this is a sum that the matrix product held, and not the log that replaced one.
  __device__ bool is_held(Real sum) const { return sum >= least_sum.as<Real>(); }

  __device__ Real log_sum(u32 utterance, u32 row, u32 frame) const {
    const Real sum = sums[pair(utterance, row, frame)];
    return is_held(sum) ? log(sum * (1 / BOOST / BOOST)) : sum;
  }

  __device__ u32 token(u32 utterance, u32 symbol) const {
    return symbol + 1 < nodes() ? batch.symbols(utterance)[symbol] : blank;
  }

  // The gradient of the loss by the log of a pair's sum, with the opposite sign.
  __device__ Real of_log_sum(u32 utterance, u32 row, u32 frame) const {
    const bool is_unigram = row == nodes();
    Real sum = 0;
    for (u32 symbol = is_unigram ? 0 : row; symbol < min(row + 1, nodes()); ++symbol) {
      const Leaving<Real> of_node = of_arcs.at(batch, utterance, symbol, frame);
      sum += of_node.token + of_node.blank;
    }
    return times(sum, (is_unigram ? am_only() : joint()) * of_arcs.weight(utterance));
  }

  // A factor of 0 wins over any other.
  __device__ static Real times(Real factor, Real other) { return factor == 0 ? 0 : factor * other; }
};

__device__ inline u32 own_lane() { return threadIdx.x % WARP; }
// Calls `visit` in all lanes with each index below `count` whose value is not 0, and that value.
template <typename ValueAt, typename Visit>
__device__ __forceinline__ void for_each_nonzero(u32 count, ValueAt value_at, Visit visit) {
  for (u32 first = 0; first < count; first += WARP) {
    const auto value = first + own_lane() < count ? value_at(first + own_lane()) : 0;
    for (u32 lanes = __ballot_sync(ALL_LANES, value != 0); lanes != 0; lanes &= lanes - 1) {
      const u32 lane = __ffs(lanes) - 1;
      visit(first + lane, __shfl_sync(ALL_LANES, value, lane));
    }
  }
}

template <typename Real>
__device__ inline void exponentiate(const Real* logits, u32 classes, const Side<Real>& side, u64 row,
                                    bool needs_sum) {
  const Summary<Real> summary = summarize(FrameScores<Real>{logits, 1}, classes, needs_sum);
  const bool is_valid = summary.peak > -infinity<Real>();
  if (own_lane() == 0) side.summaries[row] = {is_valid ? summary.peak : not_a_number<Real>(), summary.log_sum};
  Real* const out = side.probabilities + row * classes;
  for (u32 label = own_lane(); label < classes; label += WARP) {
    out[label] = is_valid ? exp(logits[label] - summary.peak) * BOOST : 0;
  }
}

template <typename Real>
__device__ __forceinline__ void write_probabilities(const SimpleJob<Real>& job) {
  const u32 rows = job.nodes() + job.frames(), utterance = own_warp() / rows, row = own_warp() % rows;
  if (utterance >= job.utterances()) return;
  if (row < job.nodes()) {
    exponentiate(job.lm_logits(utterance, row), job.classes, job.lm, utterance * job.lm_rows + row, true);
  } else {
    const u64 frame = u64(utterance) * job.frames() + (row - job.nodes());
    exponentiate(job.am.logits + frame * job.classes, job.classes, job.am, frame, false);
  }
}

// A block for each 32 classes, whose warps divide the rows.
template <typename Real>
__device__ __forceinline__ void write_unigram(const SimpleJob<Real>& job) {
  const u32 label = min(u32(blockIdx.x * WARP + own_lane()), u32(job.classes - 1));
  const auto over_rows = [&](Real start, auto combine, auto term) {
    Real result = start;
    for (u32 at = threadIdx.x / WARP; at < job.utterances() * job.nodes(); at += blockDim.x / WARP) {
      const u32 utterance = at / job.nodes(), row = at % job.nodes();
      const Real log = job.lm_row(utterance, row)[label] - job.lm.summaries[utterance * job.lm_rows + row].log_sum;
      if (log > -infinity<Real>()) result = combine(result, term(log));
    }
    return reduce_over_warps(result, combine);
  };
  const auto larger = [](Real a, Real b) { return fmax(a, b); };
  const Real peak = over_rows(-infinity<Real>(), larger, [](Real log) { return log; });
  const auto plus = [](Real a, Real b) { return a + b; };
  const Real sum = over_rows(0, plus, [&](Real log) { return exp(log - peak); });
  if (threadIdx.x < WARP && blockIdx.x * WARP + own_lane() == label) job.unigram[label] = peak + log(sum);
}

template <typename Real>
__device__ __forceinline__ void write_unigram_probabilities(const SimpleJob<Real>& job) {
  if (own_warp() >= job.utterances()) return;
  exponentiate<Real>(job.unigram, job.classes, job.lm, own_warp() * job.lm_rows + job.nodes(), false);
}

// A thread looks at each sum, and its warp replaces one that underflowed with the exact log.
template <typename Real>
__device__ __forceinline__ void mend_sums(const SimpleJob<Real>& job) {
  const Cell own(job.lm_rows, job.frames());
  bool is_lost = own.utterance < job.utterances();
  if (is_lost) {
    const Boundary& boundary = job.batch.boundaries[own.utterance];
    is_lost = boundary.has_blank(own.row < job.nodes() ? own.row : boundary.first_symbol, own.frame) &&
              !job.is_held(job.sums[job.pair(own.utterance, own.row, own.frame)]);
  }
  for (u32 lanes = __ballot_sync(ALL_LANES, is_lost); lanes != 0; lanes &= lanes - 1) {
    const u32 lane = __ffs(lanes) - 1, utterance = __shfl_sync(ALL_LANES, own.utterance, lane);
    const Row<Real> lm = job.lm_row(utterance, __shfl_sync(ALL_LANES, own.row, lane));
    const Row<Real> am = job.am_row(utterance, __shfl_sync(ALL_LANES, own.frame, lane));
    Real peak = -infinity<Real>(), sum = 0;
    for (u32 label = own_lane(); label < job.classes; label += WARP) peak = fmax(peak, lm[label] + am[label]);
    peak = warp_max(peak);
    for (u32 label = own_lane(); label < job.classes; label += WARP) sum += exp(lm[label] + am[label] - peak);
    sum = warp_sum(sum);
    if (own_lane() == lane) job.sums[job.pair(utterance, own.row, own.frame)] = peak + log(sum);
  }
}

template <typename Real>
__device__ __forceinline__ void write_scores(const SimpleJob<Real>& job) {
  write_arcs(job.batch, job.scores, [&](u32 utterance, u32 symbol, u32 frame) {
    const Row<Real> lm = job.lm_row(utterance, symbol), am = job.am_row(utterance, frame);
    const Real joint = job.log_sum(utterance, symbol, frame);
    const Real lm_only = job.lm.summaries[utterance * job.lm_rows + symbol].log_sum;
    const Real am_only = job.has_unigram() ? job.log_sum(utterance, job.nodes(), frame) : 0;
    const auto score = [&](u32 label) {
      const Real unigram = job.has_unigram() ? job.lm_row(utterance, job.nodes())[label] : 0;
      return job.times(job.joint(), lm[label] + am[label] - joint) +
             job.times(job.lm_only(), lm[label] - lm_only) +
             job.times(job.am_only(), unigram + am[label] - am_only);
    };
    return Leaving<Real>{score(job.token(utterance, symbol)), score(job.blank)};
  });
}

template <typename Real>
__device__ __forceinline__ void write_shares(const SimpleJob<Real>& job) {
  const Cell own(job.lm_rows, job.frames());
  if (own.utterance >= job.utterances()) return;
  const u64 pair = job.pair(own.utterance, own.row, own.frame);
  const Real sum = job.sums[pair], of_log_sum = job.of_log_sum(own.utterance, own.row, own.frame);
  job.shares[pair] = job.is_held(sum) ? of_log_sum * (BOOST / sum) : 0;
}

// The gradient of one row, which starts as the matrix product of the shares and the other side's
// probabilities. A class is touched by one lane only, so each of its sums has a fixed order.
template <typename Real>
struct RowGradient {
  Real* values;
  u32 classes;

  // `of_softmax` is an extra multiple of the row's own probabilities.
  __device__ RowGradient(const Side<Real>& side, u64 row, u32 classes, Real of_softmax)
      : values(side.gradient + row * classes), classes(classes) {
    const Real* const probabilities = side.probabilities + row * classes;
    for (u32 label = own_lane(); label < classes; label += WARP) {
      values[label] = 0 - probabilities[label] * (1 / BOOST) * (values[label] + of_softmax);
    }
  }

  __device__ void add(u32 label, Real term) const {
    if (label % WARP == own_lane()) values[label] += term;
  }

  // The term of a pair whose sum the matrix product did not hold.
  __device__ void subtract_softmax(Row<Real> lm, Row<Real> am, Real log_sum, Real weight) const {
    for (u32 label = own_lane(); label < classes; label += WARP) {
      values[label] -= weight * exp(lm[label] + am[label] - log_sum);
    }
  }
};

// Subtracts the terms of the mended pairs among `count`. `pair_at` gives the row and the frame of each.
template <typename Real, typename PairAt>
__device__ __forceinline__ void subtract_mended(const SimpleJob<Real>& job, const RowGradient<Real>& out,
                                                u32 utterance, u32 count, PairAt pair_at) {
  const auto sum_at = [&](u32 at) { return job.sums[job.pair(utterance, pair_at(at).row, pair_at(at).frame)]; };
  const auto weight_at = [&](u32 at) {
    return job.is_held(sum_at(at)) ? 0 : job.of_log_sum(utterance, pair_at(at).row, pair_at(at).frame);
  };
  for_each_nonzero(count, weight_at, [&](u32 at, Real weight) {
    const Row<Real> lm = job.lm_row(utterance, pair_at(at).row), am = job.am_row(utterance, pair_at(at).frame);
    out.subtract_softmax(lm, am, sum_at(at), weight);
  });
}

struct Pair {
  u32 row, frame;
};

// The gradients of a symbol's arcs, over all frames and times `weight`. Every lane gets them.
template <typename Real>
__device__ inline Leaving<Real> of_symbol(const SimpleJob<Real>& job, u32 utterance, u32 symbol, Real weight) {
  Leaving<Real> sums = {0, 0};
  for (u32 frame = own_lane(); frame < job.frames(); frame += WARP) {
    const Leaving<Real> of_node = job.of_arcs.at(job.batch, utterance, symbol, frame);
    sums.token += of_node.token, sums.blank += of_node.blank;
  }
  return {job.times(warp_sum(sums.token), weight), job.times(warp_sum(sums.blank), weight)};
}

template <typename Real>
__device__ inline void write_lm_gradient(const SimpleJob<Real>& job, u32 utterance, u32 row) {
  const bool is_unigram = row == job.nodes();
  const Real weight = job.of_arcs.weight(utterance);
  const u64 index = utterance * job.lm_rows + row;
  const Leaving<Real> own = is_unigram ? Leaving<Real>{0, 0} : of_symbol(job, utterance, row, weight);
  const Real of_softmax = job.times(job.lm_only() * (own.token + own.blank), exp(-job.lm.summaries[index].log_sum));
  const RowGradient<Real> out(job.lm, index, job.classes, of_softmax);
  subtract_mended(job, out, utterance, job.frames(), [&](u32 frame) { return Pair{row, frame}; });
  const auto add = [&](u32 symbol, Leaving<Real> of_arcs, Real scale) {
    out.add(job.token(utterance, symbol), scale * of_arcs.token);
    out.add(job.blank, scale * of_arcs.blank);
  };
  if (!is_unigram) return add(row, own, job.joint() + job.lm_only());
  for (u32 symbol = 0; symbol < job.nodes(); ++symbol) {
    add(symbol, of_symbol(job, utterance, symbol, weight), job.am_only());
  }
}

template <typename Real>
__device__ inline void write_am_gradient(const SimpleJob<Real>& job, u32 utterance, u32 frame) {
  const RowGradient<Real> out(job.am, u64(utterance) * job.frames() + frame, job.classes, 0);
  subtract_mended(job, out, utterance, job.lm_rows, [&](u32 row) { return Pair{row, frame}; });
  const Real weight = (job.joint() + job.am_only()) * job.of_arcs.weight(utterance);
  Real of_blanks = 0;
  const auto of_token = [&](u32 symbol) {
    const Leaving<Real> of_node = job.of_arcs.at(job.batch, utterance, symbol, frame);
    of_blanks += of_node.blank;
    return of_node.token;
  };
  for_each_nonzero(job.nodes(), of_token,
                   [&](u32 symbol, Real term) { out.add(job.token(utterance, symbol), weight * term); });
  out.add(job.blank, job.times(warp_sum(of_blanks), weight));
}

template <typename Real>
__device__ __forceinline__ void write_gradient(const SimpleJob<Real>& job) {
  const u32 rows = job.lm_rows + job.frames(), utterance = own_warp() / rows, row = own_warp() % rows;
  if (utterance >= job.utterances()) return;
  row < job.lm_rows ? write_lm_gradient(job, utterance, row) : write_am_gradient<Real>(job, utterance, row - job.lm_rows);
}

// A thread for each class sums the unigram's gradient over the utterances.
template <typename Real>
__device__ __forceinline__ void sum_unigram_gradient(const SimpleJob<Real>& job) {
  const u32 label = blockIdx.x * blockDim.x + threadIdx.x;
  if (label >= job.classes) return;
  Real sum = 0;
  for (u32 utterance = 0; utterance < job.utterances(); ++utterance) {
    sum += job.lm.gradient[(utterance * job.lm_rows + job.nodes()) * job.classes + label];
  }
  job.of_unigram[label] = sum;
}

// Each row of `lm` gets its share of that gradient, back through its log-softmax.
template <typename Real>
__device__ __forceinline__ void spread_unigram_gradient(const SimpleJob<Real>& job) {
  const u32 utterance = own_warp() / job.nodes(), row = own_warp() % job.nodes();
  if (utterance >= job.utterances()) return;
  const u64 index = utterance * job.lm_rows + row;
  const Row<Real> lm = job.lm_row(utterance, row);
  if (lm.peak != lm.peak) return;
  const Real log_sum = job.lm.summaries[index].log_sum;
  const auto share = [&](u32 label) {
    const Real log = lm[label] - log_sum;
    return log > -infinity<Real>() ? job.of_unigram[label] * exp(log - job.unigram[label]) : 0;
  };
  Real sum = 0;
  for (u32 label = own_lane(); label < job.classes; label += WARP) sum += share(label);
  sum = warp_sum(sum);
  for (u32 label = own_lane(); label < job.classes; label += WARP) {
    job.lm.gradient[index * job.classes + label] += share(label) - sum * exp(lm[label] - log_sum);
  }
}

KERNELS_FOR_REALS(simple_probabilities, SimpleJob, write_probabilities)
KERNELS_FOR_REALS(simple_unigram, SimpleJob, write_unigram)
KERNELS_FOR_REALS(simple_unigram_probabilities, SimpleJob, write_unigram_probabilities)
KERNELS_FOR_REALS(simple_mend, SimpleJob, mend_sums)
KERNELS_FOR_REALS(simple_scores, SimpleJob, write_scores)
KERNELS_FOR_REALS(simple_shares, SimpleJob, write_shares)
KERNELS_FOR_REALS(simple_gradient, SimpleJob, write_gradient)
KERNELS_FOR_REALS(simple_sum_unigram, SimpleJob, sum_unigram_gradient)
KERNELS_FOR_REALS(simple_spread_unigram, SimpleJob, spread_unigram_gradient)

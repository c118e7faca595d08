// From a joiner's logits to the scores of a grid's arcs, and back from their gradients, as in
// cpu/joiner.rs. A warp takes each row of logits.

#include "../../summary.cuh"
#include "grids.cuh"

enum Normalization : u64 { NONE, SOFTMAX, HAT };

struct Joiner {
  u64 width, classes, blank;
  Normalization normalization;
};

struct Rows {
  u64 len, stride, gradient_stride;
  const i64* nodes;  // Optional.
};

template <typename Real>
struct alignas(16) RowSummary {
  Leaving<Real> scores;
  Real peak, log_sum;
};

template <typename T>
struct JoinerJob {
  typedef typename Computed<T>::Real Real;

  Batch batch;
  Joiner joiner;
  Rows rows;
  const T* logits;
  RowSummary<Real>* summaries;
  Arcs<Real> scores;
  ArcGradients<Real> of_arcs;
  T* gradient;
  Constant clamp;
};

// The node of a row.
struct Node {
  u32 index, utterance, symbol, frame;

  __device__ Node(const Batch& batch, u32 width, const Rows& rows, u32 row) : index(rows.nodes ? rows.nodes[row] : row) {
    const u32 frames = batch.grids.frames;
    utterance = index / width / frames, frame = index / width % frames;
    symbol = batch.starts(utterance)[frame] + index % width;
  }

  // The class, or the blank if there is no token arc.
  __device__ u32 token(const Batch& batch, u32 blank) const {
    return batch.boundaries[utterance].has_token(symbol, frame) ? batch.symbols(utterance)[symbol] : blank;
  }
};

template <typename Real>
__device__ inline Real log_sigmoid(Real logit) {
  return fmin(logit, Real(0)) - log1p(exp(-fabs(logit)));
}

template <typename T, typename Real = typename Computed<T>::Real>
__device__ __forceinline__ void summarize_row(const JoinerJob<T>& job) {
  const Joiner& joiner = job.joiner;
  const u32 row = own_warp();
  if (row >= job.rows.len) return;
  const Node node(job.batch, joiner.width, job.rows, row);
  if (!job.batch.boundaries[node.utterance].has_blank(node.symbol, node.frame)) return;
  const T* const logits = job.logits + row * job.rows.stride;
  const bool is_hat = joiner.normalization == HAT;
  Summary<Real> summary = {0, 0, 0};
  if (joiner.normalization != NONE) {
    summary = summarize(FrameScores<T>{logits + is_hat, 1}, joiner.classes - is_hat, true);
  }
  if (threadIdx.x % WARP != 0) return;
  const Real blank = Real(logits[joiner.blank]);
  const Real token = Real(logits[node.token(job.batch, joiner.blank)]) - summary.peak - summary.log_sum;
  const Leaving<Real> scores = is_hat ? Leaving<Real>{token + log_sigmoid(-blank), log_sigmoid(blank)}
                                      : Leaving<Real>{token, blank - summary.peak - summary.log_sum};
  job.summaries[node.index] = {scores, summary.peak, summary.log_sum};
}

template <typename Real>
__device__ __forceinline__ void write_scores(const JoinerJob<Real>& job) {
  write_arcs(job.batch, job.scores, [&](u32 utterance, u32 symbol, u32 frame) -> Leaving<Real> {
    const u32 place = symbol - job.batch.starts(utterance)[frame];
    if (place >= job.joiner.width) return {-infinity<Real>(), -infinity<Real>()};
    return job.summaries[(utterance * job.batch.grids.frames + frame) * job.joiner.width + place].scores;
  });
}

template <typename T, typename Real = typename Computed<T>::Real>
__device__ __forceinline__ void write_gradient(const JoinerJob<T>& job) {
  const Joiner& joiner = job.joiner;
  const u32 row = own_warp();
  if (row >= job.rows.len) return;
  const Node node(job.batch, joiner.width, job.rows, row);
  T* const out = job.gradient + row * job.rows.gradient_stride;
  const auto store = [&](u32 first, auto pack) {
    *reinterpret_cast<decltype(pack)*>(out + first) = pack;
  };
  const Leaving<Real> of_arcs = job.of_arcs.at(job.batch, node.utterance, node.symbol, node.frame);
  Real of_blank = of_arcs.blank;
  // Most of a full grid lies far from every likely path.
  if (of_blank != of_blank || (of_blank == 0 && of_arcs.token == 0)) {
    return for_each_pack(out, joiner.classes, [&](u32 first, auto pack) {
      for (T& derivative : pack.values) derivative = T(of_blank);
      store(first, pack);
    });
  }

  const FrameScores<T> logits = {job.logits + row * job.rows.stride, 1};
  const u32 blank = joiner.blank, token = node.token(job.batch, blank);
  const u32 first_in_softmax = joiner.normalization == HAT;
  Real of_softmax = joiner.normalization == SOFTMAX ? -of_blank - of_arcs.token : 0;
  if (joiner.normalization == HAT) {
    const Real logit = logits[blank];
    of_blank = of_blank * exp(log_sigmoid(-logit)) - of_arcs.token * exp(log_sigmoid(logit));
    of_softmax = -of_arcs.token;
  }
  const RowSummary<Real> summary = job.summaries[node.index];
  const Real scale = of_softmax * exp(-summary.log_sum), weight = job.of_arcs.weight(node.utterance);
  const Real clamp = job.clamp.template as<Real>(), limit = clamp > 0 ? clamp : infinity<Real>();
  for_each_pack(out, joiner.classes, [&](u32 first, auto pack) {
    logits.load(first, pack);
#pragma unroll
    for (u32 at = 0; at < pack.LEN; ++at) {
      const bool is_in_softmax = of_softmax != 0 && first + at >= first_in_softmax;
      Real derivative = is_in_softmax ? scale * exp(Real(pack.values[at]) - summary.peak) : 0;
      if (first + at == blank) derivative += of_blank;
      if (first + at == token) derivative += of_arcs.token;
      // Unlike fmin and fmax, these keep a NaN.
      derivative = derivative > limit ? limit : derivative < -limit ? -limit : derivative;
      pack.values[at] = T(weight * derivative);
    }
    store(first, pack);
  });
}

KERNELS_FOR_ALL_TYPES(joiner_rows, JoinerJob, summarize_row)
KERNELS_FOR_REALS(joiner_scores, JoinerJob, write_scores)
KERNELS_FOR_ALL_TYPES(joiner_gradient, JoinerJob, write_gradient)

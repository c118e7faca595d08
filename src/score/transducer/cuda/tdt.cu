// The forward-backward algorithm of a token-and-duration transducer, as in cpu/tdt.rs, with a block for
// each utterance and a thread for each symbol.
//
// A node gathers from its neighbours in both passes, so no sum depends on the order of the threads.

#include "recursion.cuh"

constexpr u32 MAX_DURATIONS = 32;

struct Durations {
  u32 len;
  unsigned short frames[MAX_DURATIONS];
};

template <typename Real>
struct TdtJob {
  RecursionJob<Real> recursion;
  Durations durations;
  Constant sigma;
  const Real* logits;
  Real* gradient;
  Real* workspace;
};

// The softmax over the durations of a node.
template <typename Real>
struct DurationScores {
  const Real* logits;
  Real peak = -infinity<Real>(), log_sum;

  __device__ DurationScores(const Real* logits, u32 len) : logits(logits) {
    Real sum = 0;
    for (u32 at = 0; at < len; ++at) peak = fmax(peak, logits[at]);
    for (u32 at = 0; at < len; ++at) sum += exp(logits[at] - peak);
    log_sum = log(sum);  // It is NaN if a logit is NaN or plus infinity, or if all are minus infinity.
  }

  __device__ Real operator[](u32 at) const { return logits[at] - peak - log_sum; }
};

// The grid of this block's utterance.
template <typename Real>
struct Utterance {
  int symbols, frames;
  u32 width, durations;
  // These start at its first node. A node's beta is the sum over the paths from there to the end.
  const Real* logits;
  Real* gradient;
  Probability<Real>* betas;
  // For each node and duration. They hold the terms of its beta, and later their posteriors.
  Leaving<Real>* arcs;

  __device__ Utterance(const TdtJob<Real>& job, const Boundary& boundary)
      : symbols(boundary.last_symbol), frames(boundary.last_frame), durations(job.durations.len) {
    const Grids& grids = job.recursion.batch.grids;
    width = grids.symbols + 1;
    const u64 nodes = grids.frames * width, first = blockIdx.x * nodes;
    logits = job.logits + first * durations, gradient = job.gradient + first * durations;
    betas = reinterpret_cast<Probability<Real>*>(job.workspace) + first;
    arcs = reinterpret_cast<Leaving<Real>*>(job.workspace) + grids.utterances * nodes + first * durations;
  }

  __device__ u64 node(int symbol, int frame) const { return u64(frame) * width + symbol; }

  // Only a blank may end a path.
  __device__ Probability<Real> beta(int symbol, int frame, bool follows_blank) const {
    if (frame < frames && symbol <= symbols) return betas[node(symbol, frame)];
    const bool is_end = follows_blank && frame == frames && symbol == symbols;
    return is_end ? Probability<Real>{1, 0} : Probability<Real>::zero();
  }

  // Visits the nodes of an anti-diagonal, and waits for the block.
  template <typename Visit>
  __device__ void for_each_node(int step, Visit visit) const {
    for (int symbol = threadIdx.x; symbol <= min(symbols, step); symbol += blockDim.x) {
      if (step - symbol < frames) visit(symbol, step - symbol);
    }
    __syncthreads();
  }
};

// Gives every thread the log of the sum over all paths.
template <typename Real>
__device__ __forceinline__ Real sum_paths(const TdtJob<Real>& job, const Utterance<Real>& grid) {
  const Grids& grids = job.recursion.batch.grids;
  const Real sigma = job.sigma.template as<Real>();
  bool is_valid = true;
  for (int step = grid.frames + grid.symbols - 1; step >= 0; --step) {
    grid.for_each_node(step, [&](int symbol, int frame) {
      const u64 node = grid.node(symbol, frame);
      const Arcs<const Real>& scores = job.recursion.scores;
      const Real blank = scores.blanks[grids.blank_arc(blockIdx.x, symbol, frame)] - sigma;
      Real token = -infinity<Real>();
      if (symbol < grid.symbols) token = scores.tokens[grids.token_arc(blockIdx.x, symbol, frame)] - sigma;
      const DurationScores<Real> of_durations(grid.logits + node * grid.durations, grid.durations);
      is_valid &= blank < infinity<Real>() && token < infinity<Real>() && of_durations.log_sum >= 0;

      const auto terms = [&](u32 at) -> Leaving<Probability<Real>> {
        const int to = frame + job.durations.frames[at];
        const Probability<Real> stays = to > frame ? grid.beta(symbol, to, true) : Probability<Real>::zero();
        return {grid.beta(symbol + 1, to, false).times_exp(token + of_durations[at]),
                stays.times_exp(blank + of_durations[at])};
      };
      Real larger = -infinity<Real>(), sum = 0;
      for (u32 at = 0; at < grid.durations; ++at) {
        const Leaving<Probability<Real>> term = terms(at);
        larger = fmax(larger, fmax(term.token.exponent, term.blank.exponent));
      }
      for (u32 at = 0; at < grid.durations; ++at) {
        const Leaving<Probability<Real>> term = terms(at);
        const Leaving<Real> plain = {term.token.mantissa * power_of_two(term.token.exponent - larger),
                                     term.blank.mantissa * power_of_two(term.blank.exponent - larger)};
        grid.arcs[node * grid.durations + at] = plain;
        sum += plain.token + plain.blank;
      }
      int growth;
      const Real mantissa = frexp(sum, &growth);
      grid.betas[node] = {mantissa, larger + growth};
    });
  }
  const Real total = grid.beta(0, 0, true).natural_log();
  return block_any(!is_valid) ? not_a_number<Real>() : total;
}

// Divides the posterior of each node between the arcs that leave it.
template <typename Real>
__device__ __forceinline__ void write_posteriors(const TdtJob<Real>& job, const Utterance<Real>& grid) {
  const Grids& grids = job.recursion.batch.grids;
  for (int step = 0; step < grid.frames + grid.symbols; ++step) {
    grid.for_each_node(step, [&](int symbol, int frame) {
      const u64 first = grid.node(symbol, frame) * grid.durations;
      Real posterior = step == 0, sum = 0;
      for (u32 at = 0; at < grid.durations; ++at) {
        sum += grid.arcs[first + at].token + grid.arcs[first + at].blank;
        const int from = frame - job.durations.frames[at];
        if (from < 0) continue;
        if (from < frame) posterior += grid.arcs[grid.node(symbol, from) * grid.durations + at].blank;
        if (symbol > 0) posterior += grid.arcs[grid.node(symbol - 1, from) * grid.durations + at].token;
      }
      const DurationScores<Real> of_durations(grid.logits + first, grid.durations);
      const Real scale = posterior / sum;
      Leaving<Real> all = {0, 0};
      for (u32 at = 0; at < grid.durations; ++at) {
        const Leaving<Real> term = grid.arcs[first + at];
        const Leaving<Real> own = {unless_negligible(term.token * scale), unless_negligible(term.blank * scale)};
        grid.arcs[first + at] = own;
        grid.gradient[first + at] = posterior * exp(of_durations[at]) - own.token - own.blank;
        all.token += own.token, all.blank += own.blank;
      }
      const Arcs<Real>& out = job.recursion.posteriors;
      out.blanks[grids.blank_arc(blockIdx.x, symbol, frame)] = all.blank;
      if (symbol < grid.symbols) out.tokens[grids.token_arc(blockIdx.x, symbol, frame)] = all.token;
    });
  }
}

template <typename Real>
__device__ __forceinline__ void forward_backward(const TdtJob<Real>& job) {
  const Batch& batch = job.recursion.batch;
  const Boundary& boundary = batch.boundaries[blockIdx.x];
  const Utterance<Real> grid(job, boundary);
  const Real total = boundary.fault ? not_a_number<Real>() : sum_paths(job, grid);
  job.recursion.write_total(total);
  if (!job.recursion.wants_posteriors()) return;

  const Real elsewhere = total == total ? 0 : total;
  fill_posteriors(job.recursion, elsewhere);
  for (u32 node = threadIdx.x; node < batch.grids.frames * grid.width; node += blockDim.x) {
    const bool counts = boundary.fault || boundary.has_blank(node % grid.width, node / grid.width);
    for (u32 at = 0; at < grid.durations; ++at) grid.gradient[u64(node) * grid.durations + at] = counts ? elsewhere : 0;
  }
  __syncthreads();
  if (total > -infinity<Real>()) write_posteriors(job, grid);
}

extern "C" __global__ void ONE_BLOCK_PER_UTTERANCE tdt_f32(const TdtJob<float> job) { forward_backward(job); }

extern "C" __global__ void ONE_BLOCK_PER_UTTERANCE tdt_f64(const TdtJob<double> job) { forward_backward(job); }

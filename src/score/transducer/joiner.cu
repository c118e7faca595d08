// From a joiner's logits to the scores of a grid's arcs, and back from their gradients, as in
// joiner.rs. A warp takes each row of logits.

#include "../gpu/summary.cuh"
#include "grids.cuh"

enum Normalization : u64 { NONE, SOFTMAX, HAT };

struct Joiner {
  Grids grids;
  u64 width, classes, blank;
  Normalization normalization;
};

template <typename T>
struct JoinerJob {
  typedef typename Computed<T>::Real Real;

  Joiner joiner;
  const Boundary* boundaries;
  const i64* symbols;
  const i64* ranges;
  const T* logits;
  Real* summaries;
  Arcs<Real> arcs;
  T* gradient;
  const Real* weights;
  float clamp;
  ScoreType type;
};

// This warp's row, and its node.
struct Node {
  bool is_row, is_inside, has_token;
  u32 row, utterance;
  u32 token;  // The class, or the blank if there is no token arc.
  u64 blank_arc, token_arc;
};

template <typename T>
__device__ inline Node find_node(const JoinerJob<T>& job) {
  const Grids& grids = job.joiner.grids;
  const u32 row = blockIdx.x * (blockDim.x / WARP) + threadIdx.x / WARP;
  const u32 width = job.joiner.width, frames = grids.frames;
  const u32 utterance = row / width / frames, frame = row / width % frames;
  if (utterance >= grids.utterances) return {};
  const u32 symbol = job.ranges ? u32(job.ranges[row]) : row % width;
  const Boundary boundary = job.boundaries[utterance];
  const bool is_inside = frame >= boundary.first_frame && frame < boundary.last_frame &&
                         symbol >= boundary.first_symbol && symbol <= boundary.last_symbol;
  const bool has_token = is_inside && symbol < boundary.last_symbol;
  const u32 token = has_token ? job.symbols[utterance * grids.symbols + symbol] : job.joiner.blank;
  return {true, is_inside, has_token, row, utterance, token,
          grids.blank_arc(utterance, symbol, frame), grids.token_arc(utterance, symbol, frame)};
}

template <typename Real>
__device__ inline Real log_sigmoid(Real logit) {
  return fmin(logit, Real(0)) - log1p(exp(-fabs(logit)));
}

template <typename T, typename Real = typename Computed<T>::Real>
__device__ __forceinline__ void write_scores(const JoinerJob<T>& job) {
  const Joiner& joiner = job.joiner;
  const Node node = find_node(job);
  if (!node.is_inside) return;
  const T* const logits = job.logits + node.row * joiner.classes;
  const bool is_hat = joiner.normalization == HAT;
  Summary<Real> summary = {0, 0, 0};
  if (joiner.normalization != NONE) {
    summary = summarize(FrameScores<T>{logits + is_hat, 1}, joiner.classes - is_hat, true);
  }
  if (threadIdx.x % WARP != 0) return;
  job.summaries[2 * u64(node.row)] = summary.peak;
  job.summaries[2 * u64(node.row) + 1] = summary.log_sum;
  const Real blank = Real(logits[joiner.blank]);
  const Real token = Real(logits[node.token]) - summary.peak - summary.log_sum;
  job.arcs.blanks[node.blank_arc] = is_hat ? log_sigmoid(blank) : blank - summary.peak - summary.log_sum;
  if (node.has_token) job.arcs.tokens[node.token_arc] = is_hat ? token + log_sigmoid(-blank) : token;
}

template <typename T, typename Real = typename Computed<T>::Real>
__device__ __forceinline__ void write_gradient(const JoinerJob<T>& job) {
  const Joiner& joiner = job.joiner;
  const Node node = find_node(job);
  if (!node.is_row) return;
  T* const out = job.gradient + node.row * joiner.classes;
  const auto store = [&](u32 first, auto pack) {
    *reinterpret_cast<decltype(pack)*>(out + first) = pack;
  };
  Real of_blank = node.is_inside ? job.arcs.blanks[node.blank_arc] : 0;
  const Real of_token = node.has_token ? job.arcs.tokens[node.token_arc] : 0;
  // Most of a full grid lies far from every likely path.
  if (of_blank == 0 && of_token == 0) {
    return for_each_pack(out, joiner.classes, [&](u32 first, auto pack) {
      for (T& derivative : pack.values) derivative = T(Real(0));
      store(first, pack);
    });
  }

  const FrameScores<T> logits = {job.logits + node.row * joiner.classes, 1};
  const u32 blank = joiner.blank, first_in_softmax = joiner.normalization == HAT;
  Real of_softmax = joiner.normalization == SOFTMAX ? -of_blank - of_token : 0;
  if (joiner.normalization == HAT) {
    const Real logit = logits[blank];
    of_blank = of_blank * exp(log_sigmoid(-logit)) - of_token * exp(log_sigmoid(logit));
    of_softmax = -of_token;
  }
  const Real peak = job.summaries[2 * u64(node.row)];
  const Real scale = of_softmax * exp(-job.summaries[2 * u64(node.row) + 1]);
  const Real weight = job.weights[node.utterance];
  const Real limit = job.clamp > 0 ? Real(job.clamp) : infinity<Real>();
  for_each_pack(out, joiner.classes, [&](u32 first, auto pack) {
    logits.load(first, pack);
#pragma unroll
    for (u32 at = 0; at < pack.LEN; ++at) {
      const bool is_in_softmax = of_softmax != 0 && first + at >= first_in_softmax;
      Real derivative = is_in_softmax ? scale * exp(Real(pack.values[at]) - peak) : 0;
      if (first + at == blank) derivative += of_blank;
      if (first + at == node.token) derivative += of_token;
      // Unlike fmin and fmax, these keep a NaN.
      derivative = derivative > limit ? limit : derivative < -limit ? -limit : derivative;
      pack.values[at] = T(weight * derivative);
    }
    store(first, pack);
  });
}

#define KERNELS(suffix, T)                                                                         \
  extern "C" __global__ void joiner_scores_##suffix(const JoinerJob<T> job) { write_scores(job); } \
  extern "C" __global__ void joiner_gradient_##suffix(const JoinerJob<T> job) { write_gradient(job); }

KERNELS(f32, float)
KERNELS(f16, Half)
KERNELS(bf16, BFloat16)
KERNELS(f64, double)

// The dense gradient, in the type of the scores. A warp writes each row once, in packs of 16 bytes.

#include "chain.cuh"

struct GradientJob {
  Step step;
  const void* weights;  // Of each loss, in the computed type of the scores.
  u64 weight_stride;
  void* gradient;
  u64 strides[2];  // Of its utterances and frames.
};

// The posterior of each column at one frame.
template <typename Real>
struct Posteriors {
  const Real* values;
  const u32* starts;  // If it is not null, a posterior is the sum of a run of the values over `sum`.
  Real sum;

  __device__ Real operator[](u32 column) const {
    if (!starts) return values[column];
    Real occupancy = 0;
    for (u32 at = starts[column]; at < starts[column + 1]; ++at) occupancy += values[at];
    return occupancy / sum;
  }
};

// Multiplies alphas and betas, and leaves the products in shared memory, sorted by label. All blanks
// are summed by shuffles, and take the place of the last slot's token.
__device__ inline Posteriors<float> combine_records(const Step& step, const Utterance& utterance,
                                                    u32 frame) {
  const u32 per_warp = step.shared_bytes / sizeof(float) / (blockDim.x / WARP);
  float* const occupancies =
      static_cast<float*>(dynamic_shared_memory()) + threadIdx.x / WARP * per_warp;
  const ChainPlan plan(step, utterance);
  const SlotRecord* const alphas = records_at(step, utterance, false, frame);
  const SlotRecord* const betas = records_at(step, utterance, true, frame);
  const u32 last = utterance.tokens;
  const int reference = utterance.single_total.exponent;
  float blanks = 0, tokens = 0;
  for (u32 slot = threadIdx.x % WARP; slot <= last; slot += WARP) {
    const SlotRecord alpha = alphas[slot];
    blanks += (alpha.blank * betas[last - slot].blank).relative_to(reference);
    if (slot == last) break;
    const float occupancy = (alpha.token * betas[last - slot - 1].token).relative_to(reference);
    occupancies[plan.ranks()[slot]] = occupancy;
    tokens += occupancy;
  }
  blanks = warp_sum(blanks);
  if (threadIdx.x % WARP == 0) occupancies[plan.ranks()[last]] = blanks;
  // Normalising by the frame's own sum, not the utterance's total, cancels rounding errors.
  const float sum = blanks + warp_sum(tokens);
  __syncwarp();
  return {occupancies, plan.column_starts(), sum};
}

template <typename Real>
__device__ inline Posteriors<Real> posteriors_at(const Step& step, const Utterance& utterance,
                                                 u32 frame) {
  if constexpr (sizeof(Real) == sizeof(float)) {
    if (utterance.outcome == RECORDS) return combine_records(step, utterance, frame);
  }
  const Real* const rows = reinterpret_cast<const Real*>(step.work + utterance.data);
  return {rows + u64(frame) * utterance.columns, nullptr, 1};
}

template <typename T, typename Real = typename Computed<T>::Real>
__device__ __forceinline__ void write_row(const GradientJob& job) {
  const Step& step = job.step;
  const u32 row = blockIdx.x * (blockDim.x / WARP) + threadIdx.x / WARP;
  const u32 index = row / step.scores.frames, frame = row % step.scores.frames;
  if (index >= step.scores.utterances) return;
  T* const out = static_cast<T*>(job.gradient) + index * job.strides[0] + frame * job.strides[1];
  const auto store = [&](u32 first, auto pack) {
    *reinterpret_cast<decltype(pack)*>(out + first) = pack;
  };

  const Utterance utterance = step.utterances[index];
  if (frame >= utterance.frames || utterance.outcome == NO_PATH || utterance.outcome == INVALID) {
    const bool is_nan = frame < utterance.frames && utterance.outcome == INVALID;
    const T value = T(is_nan ? not_a_number<Real>() : 0);
    return for_each_pack(out, step.scores.classes, [&](u32 first, auto pack) {
      for (T& derivative : pack.values) derivative = value;
      store(first, pack);
    });
  }

  const Real weight =
      static_cast<const Real*>(job.weights)[index * job.weight_stride] / step.divisor<Real>(index);
  const Posteriors<Real> posteriors = posteriors_at<Real>(step, utterance, frame);
  const Summary<Real> summary = step.summaries_of<Real>(index)[frame];
  const Real softmax_scale = step.logits ? exp(-summary.log_sum) : 0;
  // The wildcard's posterior goes to the frame's best class.
  const Real wildcard = utterance.has_wildcard ? posteriors[utterance.columns - 1] : 0;
  const FrameScores<T> scores = step.scores.at<T>(index, frame);
  const ClassMask* const masks = step.masks + u64(index) * step.masks_per_utterance;
  for_each_pack(out, step.scores.classes, [&](u32 first, auto pack) {
    const ClassMask mask = masks[first / ClassMask::STRIDE];
    const u32 skipped = first % ClassMask::STRIDE;
    u32 column = mask.columns_before + __popc(mask.has_column & ((1u << skipped) - 1));
    if (step.logits) scores.load(first, pack);
#pragma unroll
    for (u32 at = 0; at < pack.LEN; ++at) {
      Real derivative = step.logits ? softmax_scale * exp(Real(pack.values[at]) - summary.peak) : 0;
      if (mask.has_column >> (skipped + at) & 1) derivative -= posteriors[column++];
      if (first + at == summary.best_class) derivative -= wildcard;
      pack.values[at] = T(derivative == 0 ? 0 : weight * derivative);
    }
    store(first, pack);
  });
}

extern "C" __global__ void gradient_f32(const GradientJob job) { write_row<float>(job); }
extern "C" __global__ void gradient_f16(const GradientJob job) { write_row<Half>(job); }
extern "C" __global__ void gradient_bf16(const GradientJob job) { write_row<BFloat16>(job); }
extern "C" __global__ void gradient_f64(const GradientJob job) { write_row<double>(job); }

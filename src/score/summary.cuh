// Statistics over all classes of a frame: the maximum, and the softmax normaliser.
#pragma once

#include "scores.cuh"

template <typename Real>
struct Summary {
  Real peak;     // The largest score, or NaN if a score is NaN or plus infinity.
  Real log_sum;  // For logits: the log of the sum of exp(score - peak).
  u32 best_class;
};

// A warp reads the frame once, and all of its lanes get the summary.
template <typename T, typename Real = typename Computed<T>::Real>
__device__ inline Summary<Real> summarize(const FrameScores<T> scores, u32 classes, bool logits) {
  // The sum of exp(score - peak) leaves out the peak's own term of 1. Adding to that 1 would round
  // away the small terms of a confident frame.
  Real own_peak = -infinity<Real>(), others = 0;
  u32 own_best = 0;
  bool is_valid = true;
  for_each_pack(scores.first, classes, [&](u32 first, auto pack) {
    scores.load(first, pack);
    for (u32 at = 0; at < pack.LEN; ++at) {
      const Real score = Real(pack.values[at]);
      is_valid &= score < infinity<Real>();
      if (logits && score > -infinity<Real>()) {
        const Real term = exp(-fabs(score - own_peak));
        others = score > own_peak ? (others + 1) * term : others + term;
      }
      if (score > own_peak || (score == own_peak && first + at < own_best)) own_best = first + at;
      own_peak = fmax(own_peak, score);
    }
  });

  const Real peak = warp_max(own_peak);
  const u32 best = ~warp_max(own_peak == peak ? ~own_best : 0u);
  // Logits that are all minus infinity have no softmax.
  if (__ballot_sync(ALL_LANES, !is_valid) || (logits && peak == -infinity<Real>())) {
    return {not_a_number<Real>(), 0, 0};
  }
  if (!logits) return {peak, 0, best};
  const bool holds_best = own_peak == peak && own_best == best;
  return {peak, log1p(warp_sum(holds_best ? others : (others + 1) * exp(own_peak - peak))), best};
}

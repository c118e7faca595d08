// Forward-backward over any trellis, with a block for each utterance, in f32 or f64.
//
// The two rows that the recursion works in are in shared memory if they fit. Checkpointing bounds the
// rest, so graphs and utterances may have any size. scratch.rs mirrors the layout of the work area.
#pragma once

#include "trellis.cuh"

// Calls `work` with a value of the stored type of the scores. Only f64 arithmetic may meet f64 scores.
template <typename Real, typename Work>
__device__ __forceinline__ void with_type_for(ScoreType type, Work work) {
  if constexpr (sizeof(Real) == sizeof(float)) {
    with_narrow_type(type, work);
  } else {
    with_type(type, work);
  }
}

template <typename Real, typename Trellis>
struct ForwardBackward {
  typedef Scaled<Real> Number;

  const Step& step;
  const Trellis& trellis;
  const u32 columns;
  const float max_log_growth;
  void* posteriors;
  Number* betas;        // The row at which the backward pass left the segment after this one.
  Number* checkpoints;  // The row before each segment, and that after the last.
  Number* records;      // For each frame of a segment.
  Number* emitted;      // For each frame of a segment.
  Rows<Number> rows = {};
  Number total = Number::zero();

  __device__ __forceinline__ void forward(u32 segment, u32 first, u32 frames) {
    read_scores(first, frames);
    block_copy(rows.previous, checkpoints + u64(segment) * trellis.len(), trellis.len());
    for (u32 frame = 0; frame < frames; ++frame) {
      if (frame + PREFETCH_FRAMES < frames) block_prefetch(emitted_at(frame + PREFETCH_FRAMES), columns);
      trellis.forward(rows, emitted_at(frame), record_at(frame));
      rows.advance();
    }
    block_copy(checkpoints + u64(segment + 1) * trellis.len(), rows.previous, trellis.len());
  }

  __device__ __forceinline__ bool finish(u32 segments) {
    total = trellis.total(checkpoints + u64(segments) * trellis.len()).normalized();
    if (!total.fits(max_log_growth)) total = Number::zero();
    trellis.seed_betas(betas);
    return step.gradient && !total.is_zero();
  }

  __device__ __forceinline__ void backward(u32 first, u32 frames) {
    block_copy(rows.previous, betas, trellis.len());
    for (u32 frame = frames; frame-- > 0;) {
      if (frame >= PREFETCH_FRAMES) {
        block_prefetch(emitted_at(frame - PREFETCH_FRAMES), columns);
        block_prefetch(record_at(frame - PREFETCH_FRAMES), trellis.emitters());
      }
      trellis.backward(rows, emitted_at(frame), record_at(frame));
      rows.advance();
    }
    for (u32 frame = threadIdx.x / WARP; frame < frames; frame += blockDim.x / WARP) {
      write_posteriors(record_at(frame), u64(first + frame) * columns);
    }
    block_copy(betas, rows.previous, trellis.len());
  }

  __device__ Number* emitted_at(u32 frame) const { return emitted + u64(frame) * columns; }
  __device__ Number* record_at(u32 frame) const { return records + u64(frame) * trellis.emitters(); }

  // A warp turns each frame's scores into probabilities, relative to the frame's peak.
  __device__ __forceinline__ void read_scores(u32 first, u32 frames) const {
    with_type_for<Real>(step.scores.type, [&](auto stored) {
      typedef decltype(stored) T;
      const auto* const summaries = step.summaries_of<typename Computed<T>::Real>(blockIdx.x);
      for (u32 frame = threadIdx.x / WARP; frame < frames; frame += blockDim.x / WARP) {
        const FrameScores<T> scores = step.scores.at<T>(blockIdx.x, first + frame);
        const auto peak = summaries[first + frame].peak;
        for (u32 column = threadIdx.x % WARP; column < columns; column += WARP) {
          const u32 label = trellis.label(column);
          set_probability(emitted_at(frame)[column], label == WILDCARD ? peak : scores[label], peak);
        }
      }
    });
  }

  // A warp sums the paths through each column's emitters. It normalises by the frame's own sum and
  // not by the utterance's total, so that rounding errors cancel.
  __device__ __forceinline__ void write_posteriors(const Number* paths, u64 first_posterior) const {
    const u32 lane = threadIdx.x % WARP;
    auto largest = paths[0].exponent;
    for (u32 at = lane; at < trellis.emitters(); at += WARP) {
      if (paths[at].exponent > largest) largest = paths[at].exponent;
    }
    largest = warp_max(largest);
    Real sum = 0;
    for (u32 at = lane; at < trellis.emitters(); at += WARP) sum += paths[at].relative_to(largest);
    sum = warp_sum(sum);

    const auto sum_emitters = [&](u32 column, u32 first, u32 stride) {
      Real occupancy = 0;
      for (u32 at = first; at < trellis.count_emitters(column); at += stride) {
        occupancy += paths[trellis.emitter(column, at)].relative_to(largest);
      }
      return occupancy;
    };
    for (u32 first = 0; first < columns; first += WARP) {
      // A lane sums a column, but the whole warp sums one with many emitters, such as the blank's.
      const u32 column = first + lane;
      const bool is_large = column < columns && trellis.count_emitters(column) > WARP;
      Real occupancy = column < columns && !is_large ? sum_emitters(column, 0, 1) : 0;
      for (u32 large = __ballot_sync(ALL_LANES, is_large); large != 0; large &= large - 1) {
        const u32 owner = __ffs(large) - 1;
        const Real warp_total = warp_sum(sum_emitters(first + owner, lane, WARP));
        if (lane == owner) occupancy = warp_total;
      }
      if (column < columns) store_posterior(first_posterior + column, sum > 0 ? occupancy / sum : 0);
    }
  }

  __device__ void store_posterior(u64 at, Real posterior) const {
    if (sizeof(Real) == sizeof(double) && step.scores.type == F64) {
      static_cast<double*>(posteriors)[at] = posterior;
    } else {
      static_cast<float*>(posteriors)[at] = float(posterior);
    }
  }
};

// Returns the sum of the paths of this block's utterance, relative to the peaks of its frames, and
// writes its posteriors. It returns zero if there is no path, or if `Real` cannot hold the sum.
template <typename Real, typename Trellis>
__device__ __forceinline__ Scaled<Real> forward_backward(const Step& step, const Trellis& trellis,
                                                         const Utterance& utterance, u32 segment_len) {
  typedef Scaled<Real> Number;
  const Segments segments = {utterance.frames, segment_len};
  const u64 len = trellis.len(), posteriors = u64(utterance.frames) * utterance.columns;
  Work work = {step.work + utterance.data};
  ForwardBackward<Real, Trellis> kernel = {
      step,
      trellis,
      utterance.columns,
      trellis.max_log_growth() * (utterance.frames + 2),
      work.take<char>(step.gradient ? posteriors * (step.scores.type == F64 ? 8 : 4) : 0),
      work.take<Number>(len),
      work.take<Number>(len * (segments.count() + 1)),
      work.take<Number>(u64(segment_len) * trellis.emitters()),
      work.take<Number>(u64(segment_len) * utterance.columns)};
  with_rows(len, step.shared_bytes, work.take<Number>(2 * len), [&](Rows<Number> rows) {
    auto placed = kernel;
    placed.rows = rows;
    trellis.seed_alphas(rows);
    block_copy(placed.checkpoints, rows.current, len);
    run_checkpointed(placed, segments);
    kernel.total = placed.total;
  });
  return kernel.total;
}

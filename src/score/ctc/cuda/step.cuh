// What the kernels of the loss share: the scores, and the workspace of one training step.
//
// The forward pass is three launches, none of which the host waits for:
//   1. prepare.cu checks each utterance, and finds the peak of each frame.
//   2. chain.cu or graph.cu runs forward-backward in f32. For one large graph, the many launches of
//      shared_graph.cu come first, and leave little to do.
//   3. finish.cu runs it in f64 where f32 was not enough, and reduces the losses.
// The backward pass is gradient.cu. Every sum has a fixed order.
#pragma once

#include "../../summary.cuh"
#include "../../trellis/cuda/checkpointing.cuh"
#include "scaled.cuh"

enum Outcome : u32 {
  OPEN,        // Until finish.cu has run.
  NO_PATH,     // The loss is plus infinity.
  INVALID,     // The loss is NaN.
  RECORDS,     // Its data is the alphas and the betas of chain.cu.
  POSTERIORS,  // Its data is a row of posteriors for each frame, in the computed type of the scores.
};

struct Utterance {
  u64 plan;  // For a chain, the byte of Step::work at which its ChainPlan starts. Else its graph.
  u64 data;  // The byte of Step::work at which its data starts. Scratch space follows that.
  Scaled<float> single_total;  // The sum of its paths if f32 held it, and else zero.
  u32 frames;
  u32 tokens;   // Of a chain.
  u32 columns;  // Its distinct labels, in order, so that a wildcard is the last.
  u32 has_wildcard;
  u32 single_segment_len;
  u32 double_segment_len;
  Outcome outcome;
  u32 unused;
};

// All that chain.cu needs of a frame, besides the scores of the tokens.
struct alignas(16) ChainFrame {
  Log2 peak;
  Scaled<float> blank;
};

// Finds the columns of classes. Mask i starts at class 16 i, so any pack lies within one mask.
struct alignas(8) ClassMask {
  static constexpr u32 STRIDE = 16;

  u32 has_column;  // A bit for each of 32 classes.
  u32 columns_before;
};

// In the order of the Rust enum.
enum Reduction : u32 { NONE, SUM, MEAN };

struct Step {
  Scores scores;
  Utterance* utterances;
  void* summaries;   // For each padded frame. The peak is of all classes, or only of the columns.
  ClassMask* masks;  // `masks_per_utterance` for each utterance.
  double* totals;    // The log of each utterance's sum of paths.
  u32* finished;     // How many utterances have their total.
  char* work;
  void* losses;  // In the computed type of the scores. If it is null, they are not written.
  u32 masks_per_utterance;
  Reduction reduction;
  u32 logits;
  u32 gradient;
  u32 zero_infinity;
  u32 shared_bytes;  // Of this launch.

  template <typename Real>
  __device__ Summary<Real>* summaries_of(u32 utterance) const {
    return static_cast<Summary<Real>*>(summaries) + u64(utterance) * scores.frames;
  }

  // What a reduction divides an utterance's loss by.
  template <typename Real>
  __device__ Real divisor(u32 utterance) const {
    return reduction == MEAN ? Real(max(utterances[utterance].tokens, 1u)) * scores.utterances : 1;
  }

  // Whether the peaks of an utterance are valid, and within the range of f32. The block calls it.
  __device__ bool peaks_fit_single(u32 utterance, u32 frames) const {
    const Summary<float>* const own = summaries_of<float>(utterance);
    bool fit = true;
    for (u32 frame = threadIdx.x; frame < frames; frame += blockDim.x) {
      fit &= fabsf(own[frame].peak) < Scaled<float>::MAX_LOG;
    }
    return !block_any(!fit);
  }
};

// int32 or int64 values on the device.
struct Integers {
  const void* address;
  u64 is_wide;

  __device__ i64 operator[](u64 at) const {
    return is_wide ? static_cast<const i64*>(address)[at] : static_cast<const int*>(address)[at];
  }
};

// Token chains, as the kernels of the loss see them.
//
// Slot j has the blank before token j, and that token. The last slot has only a blank.
#pragma once

#include "../../../fsa/fsa.cuh"
#include "step.cuh"

// The location of the targets. Kernels read them in place and validate every value.
struct Targets {
  enum Form : u32 { JOINED, PADDED, GRAPHS };

  Integers ids;
  Integers lengths;
  Graphs graphs;
  u64 size;   // The number of ids if they are joined, or the width of a padded row.
  u32 count;  // One for each utterance, or one for all.
  Form form;
  u32 blank;
  TopologyRule rule;
};

struct ChainJob {
  Step step;
  Integers lengths;  // Null if all utterances have all frames.
  Targets targets;
  ChainFrame* frames;  // For each padded frame.
  // An utterance's part of Step::work grows with its slots, which the host may not know.
  u64 bytes_per_slot;
  u64 bytes_per_utterance;
  u64 segment_len;
};

// The arrays that prepare.cu makes of a target. Each has a value for each slot.
struct ChainPlan {
  static constexpr u32 BYTES_PER_SLOT = 32;

  u32* words;
  u32 slots;

  __device__ ChainPlan(const Step& step, const Utterance& utterance)
      : words(reinterpret_cast<u32*>(step.work + utterance.plan)), slots(utterance.tokens + 1) {}

  // The label of each slot: its token, or the blank for the last.
  __device__ u32* labels() const { return words; }
  __device__ u32* columns() const { return words + slots; }
  // The slots sorted by label, and the position of each slot in that order.
  __device__ u32* sorted() const { return words + u64(2) * slots; }
  __device__ u32* ranks() const { return words + u64(3) * slots; }
  // For each column, its label and its first position in `sorted`. The starts end with `slots`.
  __device__ u32* column_labels() const { return words + u64(4) * slots; }
  __device__ u32* column_starts() const { return words + u64(5) * slots; }
};

// The alphas or the betas of a slot at one frame. An alpha includes that frame's score.
//
// The betas are those of the reversed target, so their slot j has the blank of slot `tokens - j`, and
// the token of the slot before that.
struct alignas(16) SlotRecord {
  Scaled<float> blank;
  Scaled<float> token;
};

__device__ inline SlotRecord* records_at(const Step& step, const Utterance& utterance, bool betas,
                                         u32 frame) {
  const u64 row = u64(betas ? utterance.frames : 0) + frame;
  return reinterpret_cast<SlotRecord*>(step.work + utterance.data) + row * (utterance.tokens + 1);
}

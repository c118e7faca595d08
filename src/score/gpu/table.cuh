// The table of scores that loss and alignment start from, and what their kernels share.
#pragma once

#include "../../cuda/block.cuh"

constexpr u32 WILDCARD = 0x7ffffffeu;
constexpr u32 MAX_THREADS = 512;

__device__ inline double infinity() { return __longlong_as_double(0x7ff0000000000000ll); }
__device__ inline double not_a_number() { return __longlong_as_double(0x7ff8000000000000ll); }

struct Utterance {
  u64 first_value;  // In Table::values, where it has a row of `columns` for each frame.
  u64 first_frame;  // In Table::frames.
  u64 first_work;   // The byte at which its part of a kernel's work area starts.
  u64 plan;         // In Table::words: the label of each column, and then a kernel's own arrays.
  u32 frames;
  u32 segment_len;
  u32 columns;
  u32 invalid;  // Set if a score that it uses is NaN or plus infinity.
};

// What only a pass over all classes can tell. It is filled in for logits and for a wildcard.
struct Frame {
  double peak;
  double log_sum;  // For logits: of exp(score - peak).
  u64 best_class;
};

struct Table {
  const void* scores;
  u64 strides[3];
  Utterance* utterances;
  const u32* words;
  double* values;
  Frame* frames;
  double wildcard_penalty;
  u32 count;
  u32 padded_frames;
  u32 classes;
  unsigned short is_double;
  unsigned short logits;
};

struct Array {
  const u32* at;
  u32 len;

  __device__ u32 operator[](u32 index) const { return at[index]; }
};

// Reads the arrays of a plan, each of which follows its length.
struct PlanReader {
  const u32* at;

  __device__ Array next() {
    const Array array = {at + 1, *at};
    at += array.len + 1;
    return array;
  }
};

// A token chain. Even states are blanks, and state 2j + 1 is token j.
struct Chain {
  Array columns;
  Array slot_skips;
  bool tokens_loop;

  __device__ explicit Chain(PlanReader& plan)
      : columns(plan.next()), slot_skips(plan.next()), tokens_loop(plan.next()[0]) {}

  __device__ u32 states() const { return columns.len; }
  __device__ bool loops(u32 state) const { return state % 2 == 0 || tokens_loop; }
  // Whether `state` can be entered from two states before.
  __device__ bool skips_to(u32 state) const {
    return state % 2 == 1 && state > 1 && slot_skips[state / 2];
  }
};

// The scores of one frame, for a kernel that gives each frame a warp.
template <typename T>
struct FrameScores {
  const T* first;
  u64 stride;

  __device__ FrameScores(const Table& table, u32 utterance, u32 frame)
      : first(static_cast<const T*>(table.scores) + utterance * table.strides[0] +
              frame * table.strides[1]),
        stride(table.strides[2]) {}

  __device__ T operator[](u32 label) const { return first[label * stride]; }
};

__device__ inline u32 warp_in_grid() { return blockIdx.x * (blockDim.x / WARP) + threadIdx.x / WARP; }

// Hands out the parts of a work area in turn.
struct Work {
  char* at;

  template <typename T>
  __device__ T* take(u64 count) {
    T* const part = reinterpret_cast<T*>(at);
    at += count * sizeof(T);
    return part;
  }
};

__device__ inline u32 count_segments(const Utterance& utterance) {
  return (utterance.frames + utterance.segment_len - 1) / utterance.segment_len;
}

// As sweep.rs. `forward` goes from the checkpoint of its segment to that of the next. All threads of
// the block call each method, and agree on what `turn` returns.
template <typename Kernel>
__device__ inline void sweep(Kernel& kernel, const Utterance& utterance) {
  const u32 segments = count_segments(utterance);
  const auto first = [&](u32 segment) { return segment * utterance.segment_len; };
  const auto len = [&](u32 segment) {
    return min(utterance.segment_len, utterance.frames - first(segment));
  };
  for (u32 segment = 0; segment < segments; ++segment) {
    kernel.forward(segment, first(segment), len(segment));
  }
  if (!kernel.turn(segments)) return;
  for (u32 segment = segments; segment-- > 0;) {
    if (segment + 1 < segments) kernel.forward(segment, first(segment), len(segment));
    kernel.backward(first(segment), len(segment));
  }
}

template <typename T>
__device__ inline void copy_row(T* to, const T* from, u32 len) {
  for (u32 at = threadIdx.x; at < len; at += blockDim.x) to[at] = from[at];
  __syncthreads();
}

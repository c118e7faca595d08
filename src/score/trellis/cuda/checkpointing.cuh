// Checkpointing: a block runs a forward and a backward pass over one utterance in bounded memory.
#pragma once

#include "../../../cuda/block.cuh"

constexpr u32 MAX_THREADS = 512;
// These kernels are bound by latency, so registers are worth more than a second block on each SM.
#define ONE_BLOCK_PER_UTTERANCE __launch_bounds__(MAX_THREADS, 1)

// How many frames ahead a recursion prefetches its input.
constexpr u32 PREFETCH_FRAMES = 4;

// A bump allocator for the parts of a work area, each aligned to 16 bytes.
struct Work {
  char* at;

  template <typename T>
  __device__ T* take(u64 count) {
    T* const part = reinterpret_cast<T*>(at);
    at += (count * sizeof(T) + 15) / 16 * 16;
    return part;
  }
};

// The row of the frame before, and the row that is being computed.
template <typename T>
struct Rows {
  T* previous;
  T* current;

  __device__ void advance() { *this = {current, previous}; }
};

// Calls `work` with rows of `len` in shared memory if they fit, and else in `global`. It is compiled
// once for each, so that both get their own load and store instructions.
template <typename T, typename Work>
__device__ __forceinline__ void with_rows(u32 len, u32 shared_bytes, T* global, Work work) {
  if (2 * u64(len) * sizeof(T) <= shared_bytes) {
    T* const shared = static_cast<T*>(dynamic_shared_memory());
    work(Rows<T>{shared, shared + len});
  } else {
    work(Rows<T>{global, global + len});
  }
}

struct Segments {
  u32 frames;
  u32 len;

  __device__ u32 count() const { return (frames + len - 1) / len; }
};

// As in checkpointing.rs. `forward` goes from the checkpoint of its segment to that of the next.
// All threads of the block call each method, and agree on whether `finish` asks for a backward
// pass.
template <typename Kernel>
__device__ __forceinline__ void run_checkpointed(Kernel& kernel, const Segments segments) {
  const u32 count = segments.count();
  const auto first = [&](u32 segment) { return segment * segments.len; };
  const auto len = [&](u32 segment) { return min(segments.len, segments.frames - first(segment)); };
  for (u32 segment = 0; segment < count; ++segment) {
    kernel.forward(segment, first(segment), len(segment));
  }
  if (!kernel.finish(count)) return;
  for (u32 segment = count; segment-- > 0;) {
    if (segment + 1 < count) kernel.forward(segment, first(segment), len(segment));
    kernel.backward(first(segment), len(segment));
  }
}

// Each frame with its neighbours, in one launch. The result equals that of `Splice::apply`.
//
// A thread fills every `blocks * blockDim.x`-th output value, so that writes are coalesced. Reads
// stay within a few rows, which the cache holds.

#include "../../../cuda/block.cuh"

// Values are moved as bits, so `T` is an integer of their size.
template <typename T>
struct SpliceJob {
  const T* in;
  T* out;
  u64 values;  // In the output.
  u64 rows;    // In the input.
  u64 trim;
  u32 cols;    // In the input.
  u32 left;
  u32 window;  // The number of frames in an output row.
  u32 rearrange;
  u32 blocks;
};

template <typename T>
__device__ inline void splice(const SpliceJob<T>& job) {
  const u32 width = job.cols * job.window;
  const u64 stride = u64(job.blocks) * blockDim.x;
  for (u64 at = u64(blockIdx.x) * blockDim.x + threadIdx.x; at < job.values; at += stride) {
    const u32 place = at % width;
    const u32 frame = job.rearrange ? place % job.window : place / job.cols;
    const u32 col = job.rearrange ? place / job.window : place % job.cols;
    const u64 shifted = at / width + job.trim + frame;
    const u64 row = shifted < job.left ? 0 : shifted - job.left;
    job.out[at] = job.in[(row < job.rows ? row : job.rows - 1) * job.cols + col];
  }
}

extern "C" __global__ void splice_32(SpliceJob<u32> job) { splice(job); }
extern "C" __global__ void splice_64(SpliceJob<u64> job) { splice(job); }

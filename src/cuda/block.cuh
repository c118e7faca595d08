// Operations in which all threads of a block take part.
#pragma once

#include "intrinsics.cuh"

// NVRTC has no standard headers.
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

constexpr u32 WARP = 32;
constexpr u32 ALL_LANES = 0xffffffffu;

struct PrefixSum {
  u32 before;  // Over the threads before this one.
  u32 total;   // Over the whole block.
};

// The block must be whole warps.
__device__ inline PrefixSum block_prefix_sum(u32 value) {
  __shared__ u32 warp_totals[WARP];
  const u32 lane = threadIdx.x % WARP;
  const u32 warp = threadIdx.x / WARP;

  u32 through = value;
  for (u32 distance = 1; distance < WARP; distance *= 2) {
    const u32 earlier = __shfl_up_sync(ALL_LANES, through, distance);
    if (lane >= distance) through += earlier;
  }
  if (lane == WARP - 1) warp_totals[warp] = through;
  __syncthreads();

  PrefixSum sum = {through - value, 0};
  for (u32 other = 0; other < blockDim.x / WARP; ++other) {
    if (other < warp) sum.before += warp_totals[other];
    sum.total += warp_totals[other];
  }
  __syncthreads();  // The next call writes the totals again.
  return sum;
}

// Combines the values of a warp in a fixed order. Every lane gets the result.
template <typename T, typename Combine>
__device__ inline T warp_reduce(T value, Combine combine) {
  for (u32 distance = WARP / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(ALL_LANES, value, distance));
  }
  return value;
}

template <typename T>
__device__ inline T warp_sum(T value) {
  return warp_reduce(value, [](T a, T b) { return a + b; });
}

template <typename T>
__device__ inline T warp_max(T value) {
  return warp_reduce(value, [](T a, T b) { return a > b ? a : b; });
}

// Every thread gets the result, which has a fixed order. The block must be whole warps, and combining
// with 0 must change nothing.
template <typename T, typename Combine>
__device__ inline T block_reduce(T value, Combine combine) {
  __shared__ T warp_totals[WARP];
  const u32 lane = threadIdx.x % WARP;
  value = warp_reduce(value, combine);
  if (lane == 0) warp_totals[threadIdx.x / WARP] = value;
  __syncthreads();
  value = warp_reduce(lane < blockDim.x / WARP ? warp_totals[lane] : T(0), combine);
  __syncthreads();  // The next call writes the totals again.
  return value;
}

template <typename T>
__device__ inline T block_sum(T value) {
  return block_reduce(value, [](T a, T b) { return a + b; });
}

__device__ inline u64 block_max(u64 value) {
  return block_reduce(value, [](u64 a, u64 b) { return a > b ? a : b; });
}

// Combines each lane with the same lane of the other warps, in a fixed order. The dynamic shared
// memory must hold a value for each thread.
template <typename T, typename Combine>
__device__ inline T reduce_over_warps(T value, Combine combine) {
  T* const values = static_cast<T*>(dynamic_shared_memory());
  values[threadIdx.x] = value;
  __syncthreads();
  value = values[threadIdx.x % WARP];
  for (u32 at = threadIdx.x % WARP + WARP; at < blockDim.x; at += WARP) value = combine(value, values[at]);
  __syncthreads();  // The next call writes them again.
  return value;
}

__device__ inline bool block_any(bool value) { return block_sum<u32>(value) > 0; }

// Prefetches an array in global memory that the block will soon read.
template <typename T>
__device__ inline void block_prefetch(const T* array, u32 len) {
  constexpr u32 PER_SECTOR = 32 / sizeof(T);
  if (threadIdx.x * PER_SECTOR < len) prefetch(array + threadIdx.x * PER_SECTOR);
}

template <typename T>
__device__ inline void block_copy(T* to, const T* from, u32 len) {
  for (u32 at = threadIdx.x; at < len; at += blockDim.x) to[at] = from[at];
  __syncthreads();
}

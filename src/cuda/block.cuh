// Operations in which all threads of a block take part.
#pragma once

// NVRTC has no standard headers.
typedef unsigned int u32;
typedef unsigned long long u64;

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

// What CUDA C offers a kernel, for the host compiler.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "kernels.h"
#include "scheduler.h"

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
// Blocks run one after another, so they can take turns with one copy.
#define __shared__ static

#define threadIdx (stand_in::position().thread)
#define blockIdx (stand_in::position().block)
#define blockDim (stand_in::position().threads)
#define gridDim (stand_in::position().blocks)

template <typename To, typename From>
To bit_cast(From from) {
  static_assert(sizeof(To) <= sizeof(std::uint64_t) && sizeof(From) <= sizeof(std::uint64_t));
  To to{};
  std::memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

inline float __int_as_float(int bits) { return bit_cast<float>(bits); }

inline double __longlong_as_double(long long bits) { return bit_cast<double>(bits); }
inline long long __double_as_longlong(double value) { return bit_cast<long long>(value); }
inline unsigned min(unsigned a, unsigned b) { return a < b ? a : b; }
using std::exp;

inline void __syncthreads() { stand_in::wait_for_block(); }

template <typename T>
T __shfl_sync(unsigned mask, T value, unsigned lane) {
  return bit_cast<T>(stand_in::exchange(mask, bit_cast<std::uint64_t>(value), lane % 32));
}

template <typename T>
T __shfl_up_sync(unsigned mask, T value, unsigned distance) {
  const unsigned lane = threadIdx.x % 32;
  return __shfl_sync(mask, value, lane >= distance ? lane - distance : lane);
}

template <typename T>
T __shfl_xor_sync(unsigned mask, T value, unsigned bits) {
  return __shfl_sync(mask, value, threadIdx.x ^ bits);
}

inline void __syncwarp() { __shfl_sync(~0u, 0, 0); }

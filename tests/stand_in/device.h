// What CUDA C offers a kernel, for the host compiler.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <utility>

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
inline int __float_as_int(float value) { return bit_cast<int>(value); }
inline double __longlong_as_double(long long bits) { return bit_cast<double>(bits); }
inline long long __double_as_longlong(double value) { return bit_cast<long long>(value); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }

template <typename T>
T min(T a, T b) {
  return a < b ? a : b;
}

template <typename T>
T max(T a, T b) {
  return a > b ? a : b;
}

using std::exp, std::fabs, std::fma, std::fmax, std::fmin, std::frexp, std::log, std::log1p, std::rint,
    std::tanh;

// A result that is off by up to so many ulp, as a GPU's may be. Zero, infinity and NaN stay.
inline float perturbed(float value, float argument, int ulp) {
  const int error = int((bit_cast<unsigned>(argument) * 2654435761u >> 16) % (2 * ulp + 1)) - ulp;
  return std::isnormal(value) ? __int_as_float(__float_as_int(value) + error) : value;
}

// These stand for those of intrinsics.cuh.
inline float approximate_exp2(float power) { return power == 0 ? 1 : perturbed(exp2f(power), power, 2); }
inline float approximate_reciprocal(float divisor) { return perturbed(1 / divisor, divisor, 1); }
inline float half_to_float(unsigned short bits) { return bit_cast<_Float16>(bits); }
inline unsigned short float_to_half(float value) { return bit_cast<unsigned short>(_Float16(value)); }
inline void prefetch(const void* global) { (void)*static_cast<const volatile char*>(global); }
inline void* dynamic_shared_memory() { return stand_in::position().shared; }

// Blocks run one after another, so each sees all that those before it wrote.
inline void __threadfence() {}
inline unsigned atomicAdd(unsigned* sum, unsigned term) { return std::exchange(*sum, *sum + term); }
inline unsigned atomicMax(unsigned* most, unsigned value) { return std::exchange(*most, max(*most, value)); }

inline void __syncthreads() {
  stand_in::barriers += threadIdx.x == 0;
  stand_in::wait_for_block();
}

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

inline unsigned __ballot_sync(unsigned mask, bool vote) { return stand_in::ballot(mask, vote); }

inline void __syncwarp() { __shfl_sync(~0u, 0, 0); }

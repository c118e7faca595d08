// Operations that plain C++ cannot express. The stand-in driver has its own version of each.
#pragma once

#ifdef __CUDACC_RTC__

// Within 2 ulp, and exactly 1 for 0.
__device__ inline float approximate_exp2(float power) {
  float value;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(value) : "f"(power));
  return value;
}

// Within 1 ulp.
__device__ inline float approximate_reciprocal(float divisor) {
  float value;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(value) : "f"(divisor));
  return value;
}

__device__ inline float half_to_float(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

__device__ inline unsigned short float_to_half(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

__device__ inline void prefetch(const void* global) {
  asm volatile("prefetch.L1 [%0];" : : "l"(global));
}

__device__ inline void* dynamic_shared_memory() {
  extern __shared__ __align__(16) char memory[];
  return memory;
}

#endif

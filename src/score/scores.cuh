// The caller's scores, which kernels read in place and in their own type.
#pragma once

#include "../cuda/block.cuh"

constexpr u32 WILDCARD = 0x7ffffffeu;

template <typename Real>
__device__ inline Real infinity() {
  return Real(__int_as_float(0x7f800000));
}

template <typename Real>
__device__ inline Real not_a_number() {
  return Real(__int_as_float(0x7fc00000));
}

struct Half {
  unsigned short bits;

  Half() = default;
  __device__ explicit Half(float value) : bits(float_to_half(value)) {}
  __device__ explicit operator float() const { return half_to_float(bits); }
};

struct BFloat16 {
  unsigned short bits;

  BFloat16() = default;
  // Rounds to the nearest, and ties to even.
  __device__ explicit BFloat16(float value) {
    const u32 wide = __float_as_int(value);
    bits = value != value ? 0x7fc0 : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
  }
  __device__ explicit operator float() const { return __int_as_float(u32(bits) << 16); }
};

// The type in which scores that are stored as a T are computed.
template <typename T>
struct Computed {
  typedef float Real;
};

template <>
struct Computed<double> {
  typedef double Real;
};

// A number in both precisions, so that the f32 kernels need no f64 instruction to read it.
struct Constant {
  double wide;
  float narrow;

  template <typename Real>
  __device__ Real as() const {
    if constexpr (sizeof(Real) == sizeof(double)) {
      return wide;
    } else {
      return narrow;
    }
  }
};

// Kernels that call `work` with a Job<T>, whose names end in that of the type.
#define KERNEL_FOR(T, name, Job, work) \
  extern "C" __global__ void name(const Job<T> job) { work(job); }
#define KERNELS_FOR_REALS(name, Job, work) \
  KERNEL_FOR(float, name##_f32, Job, work) KERNEL_FOR(double, name##_f64, Job, work)
#define KERNELS_FOR_ALL_TYPES(name, Job, work) \
  KERNELS_FOR_REALS(name, Job, work)           \
  KERNEL_FOR(Half, name##_f16, Job, work) KERNEL_FOR(BFloat16, name##_bf16, Job, work)

// In the order of the Rust enum.
enum ScoreType : u32 { F32, F16, BF16, F64 };

// Calls `work` with a value of the stored type, which must not be F64.
template <typename Work>
__device__ __forceinline__ void with_narrow_type(ScoreType type, Work work) {
  if (type == F32) return work(float());
  if (type == F16) return work(Half());
  return work(BFloat16());
}

template <typename Work>
__device__ __forceinline__ void with_type(ScoreType type, Work work) {
  return type == F64 ? work(double()) : with_narrow_type(type, work);
}

// Adjacent values that move in one instruction.
template <typename T, u32 WIDTH>
struct alignas(WIDTH * sizeof(T)) Pack {
  static constexpr u32 LEN = WIDTH;
  T values[WIDTH];
};

// Distributes a row over the lanes of a warp, in packs of 16 bytes, and single values at ends that
// are not aligned. `visit` gets the first index of each pack, and a pack of that type.
template <typename T, typename Visit>
__device__ __forceinline__ void for_each_pack(const T* row, u32 len, Visit visit) {
  constexpr u32 WIDTH = 16 / sizeof(T);
  const u32 lane = threadIdx.x % WARP;
  const u32 head = min(len, u32(-u64(row) % 16 / sizeof(T)));
  const u32 body = (len - head) / WIDTH * WIDTH;
  for (u32 at = lane * WIDTH; at < body; at += WARP * WIDTH) visit(head + at, Pack<T, WIDTH>());
  if (lane < len - body) visit(lane < head ? lane : lane + body, Pack<T, 1>());
}

// The scores of one frame.
template <typename T>
struct FrameScores {
  typedef typename Computed<T>::Real Real;

  const T* first;
  u64 stride;

  __device__ Real operator[](u32 label) const { return Real(first[label * stride]); }

  template <u32 WIDTH>
  __device__ void load(u32 label, Pack<T, WIDTH>& pack) const {
    const T* const from = first + label * stride;
    if (stride == 1 && u64(from) % sizeof(pack) == 0) {
      pack = *reinterpret_cast<const Pack<T, WIDTH>*>(from);
    } else {
      for (u32 at = 0; at < WIDTH; ++at) pack.values[at] = from[at * stride];
    }
  }
};

struct Scores {
  const void* address;
  u64 strides[3];  // Of utterances, frames and classes.
  u32 utterances;
  u32 frames;  // With padding.
  u32 classes;
  ScoreType type;

  template <typename T>
  __device__ FrameScores<T> at(u32 utterance, u32 frame) const {
    return {static_cast<const T*>(address) + utterance * strides[0] + frame * strides[1], strides[2]};
  }
};

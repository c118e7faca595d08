// The Swoosh activations and their derivatives, as in swoosh.rs.
//
// Memory sets the time. So every access has 16 bytes, a thread starts all its loads before it computes,
// and f32 takes a few instructions of its own in place of the library's exp, log1p and division.

#include "../score/scores.cuh"

// The values that a thread takes.
constexpr u32 VALUES = 8;

template <typename T>
struct SwooshJob {
  typedef typename Computed<T>::Real Real;

  Constant shift, offset;
  u64 len;
  const T* inputs;
  Real* values;
  Real* derivatives;
  const Real* weights;
  T* gradient;
};

// Each takes a number from 0 to 1, except the first.
__device__ inline float exp_of_negative(float x) { return approximate_exp2(-1.44269504f * x); }
__device__ inline float over_one_plus(float x) { return approximate_reciprocal(1 + x); }
__device__ inline float log_of_one_plus(float x) {
  // It is 2 atanh(u), whose series gains over 3 bits with each term.
  const float u = x * approximate_reciprocal(2 + x);
  float series = 0;
#pragma unroll
  for (int term = 7; term >= 0; --term) series = fmaf(series, u * u, 2.0f / (2 * term + 1));
  return series * u;
}

__device__ inline double exp_of_negative(double x) { return exp(-x); }
__device__ inline double over_one_plus(double x) { return 1 / (1 + x); }
__device__ inline double log_of_one_plus(double x) { return log1p(x); }

// LEN adjacent values, which move 16 bytes at a time.
template <typename T, u32 LEN>
struct alignas(LEN == 1 ? sizeof(T) : 16) Run {
  T values[LEN];

  __device__ static Run at(const T* array, u64 first) { return *reinterpret_cast<const Run*>(array + first); }
  __device__ void store(T* array, u64 first) const { *reinterpret_cast<Run*>(array + first) = *this; }
};

// Takes COUNT runs from `first` on, which lie a block's runs apart.
template <bool IS_BACKWARD, u32 LEN, u32 COUNT, typename T, typename Real = typename Computed<T>::Real>
__device__ __forceinline__ void apply_to_runs(const SwooshJob<T>& job, u64 first) {
  constexpr Real SLOPE = Real(0.08);
  const Real shift = job.shift.template as<Real>(), offset = job.offset.template as<Real>();
  Run<T, LEN> inputs[COUNT];
  Run<Real, LEN> weights[COUNT];
#pragma unroll
  for (u32 run = 0; run < COUNT; ++run) {
    inputs[run] = Run<T, LEN>::at(job.inputs, first + run * LEN * blockDim.x);
    if (IS_BACKWARD) weights[run] = Run<Real, LEN>::at(job.weights, first + run * LEN * blockDim.x);
  }
#pragma unroll
  for (u32 run = 0; run < COUNT; ++run) {
    Run<Real, LEN> values, derivatives;
    Run<T, LEN> gradient;
#pragma unroll
    for (u32 at = 0; at < LEN; ++at) {
      const Real x = Real(inputs[run].values[at]), small = exp_of_negative(fabs(x - shift));
      const Real line = x > shift ? fma(1 - SLOPE, x, -shift) : -SLOPE * x;
      values.values[at] = line - offset + log_of_one_plus(small);
      derivatives.values[at] = fma(x > shift ? 1 : small, over_one_plus(small), -SLOPE);
      if (IS_BACKWARD) gradient.values[at] = T(derivatives.values[at] * weights[run].values[at]);
    }
    const u64 place = first + run * LEN * blockDim.x;
    if (IS_BACKWARD) gradient.store(job.gradient, place);
    if (!IS_BACKWARD) values.store(job.values, place);
    if (!IS_BACKWARD && job.derivatives) derivatives.store(job.derivatives, place);
  }
}

template <bool IS_BACKWARD, typename T>
__device__ __forceinline__ void apply(const SwooshJob<T>& job) {
  constexpr u32 LEN = 16 / sizeof(T);
  const u64 first = u64(blockIdx.x) * blockDim.x * VALUES, end = first + blockDim.x * VALUES;
  const u64 addresses =
      u64(job.inputs) | u64(job.values) | u64(job.derivatives) | u64(job.weights) | u64(job.gradient);
  if (end <= job.len && addresses % 16 == 0) {
    return apply_to_runs<IS_BACKWARD, LEN, VALUES / LEN>(job, first + threadIdx.x * LEN);
  }
  for (u64 at = first + threadIdx.x; at < min(end, job.len); at += blockDim.x) {
    apply_to_runs<IS_BACKWARD, 1, 1>(job, at);
  }
}

KERNELS_FOR_ALL_TYPES(swoosh, SwooshJob, apply<false>)
KERNELS_FOR_ALL_TYPES(swoosh_gradient, SwooshJob, apply<true>)

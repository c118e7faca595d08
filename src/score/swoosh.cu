// The Swoosh activations and their derivatives, as in swoosh.rs, with a thread for each value.

#include "gpu/scores.cuh"

// Each constant comes in both precisions, so that the f32 kernels have no f64 instruction.
struct Swoosh {
  double shift, offset;
  float narrow_shift, narrow_offset;
};

template <typename T>
struct SwooshJob {
  typedef typename Computed<T>::Real Real;

  Swoosh swoosh;
  u64 len;
  const T* inputs;
  Real* values;
  Real* derivatives;
  ScoreType type;
};

template <typename T, typename Real>
__device__ __forceinline__ void apply(const SwooshJob<T>& job, Real shift, Real offset) {
  constexpr Real SLOPE = Real(0.08);
  const u64 at = u64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (at >= job.len) return;
  const Real x = Real(job.inputs[at]), small = exp(-fabs(x - shift));
  const Real line = x > shift ? (1 - SLOPE) * x - shift : -SLOPE * x;
  if (job.values) job.values[at] = line - offset + log1p(small);
  if (job.derivatives) job.derivatives[at] = (x > shift ? 1 : small) / (1 + small) - SLOPE;
}

template <typename T>
__device__ __forceinline__ void apply_narrow(const SwooshJob<T>& job) {
  apply(job, job.swoosh.narrow_shift, job.swoosh.narrow_offset);
}

extern "C" __global__ void swoosh_f32(const SwooshJob<float> job) { apply_narrow(job); }
extern "C" __global__ void swoosh_f16(const SwooshJob<Half> job) { apply_narrow(job); }
extern "C" __global__ void swoosh_bf16(const SwooshJob<BFloat16> job) { apply_narrow(job); }
extern "C" __global__ void swoosh_f64(const SwooshJob<double> job) {
  apply(job, job.swoosh.shift, job.swoosh.offset);
}

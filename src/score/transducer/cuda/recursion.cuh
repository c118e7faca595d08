// What the recursions of RNN-T and of TDT share. Each has a block for each utterance.
#pragma once

#include "../../trellis/cuda/checkpointing.cuh"
#include "grids.cuh"

template <typename Real>
struct RecursionJob {
  Batch batch;
  Arcs<const Real> scores;
  Real* totals;
  Arcs<Real> posteriors;
  Constant scale;

  __device__ bool wants_posteriors() const { return posteriors.tokens || posteriors.blanks; }

  __device__ void write_total(Real total) const {
    if (threadIdx.x == 0) totals[blockIdx.x] = 0 + scale.as<Real>() * total;
  }
};

// Two to a power of at most 1. A negligible power, or NaN, gives a tiny number.
__device__ inline float power_of_two(float power) { return approximate_exp2(fmaxf(power, -60)); }
__device__ inline double power_of_two(double power) { return exp2(fmax(power, -500.0)); }

// A mantissa that is always positive, and a whole exponent that is minus infinity for zero.
template <typename Real>
struct alignas(2 * sizeof(Real)) Probability {
  Real mantissa, exponent;

  __device__ static Probability zero() { return {1, -infinity<Real>()}; }

  __device__ Probability times_exp(Real log) const {
    constexpr double LOG2_E = 1.4426950408889634;
    constexpr Real HIGH = Real(LOG2_E), LOW = Real(LOG2_E - double(HIGH));
    const Real whole = rint(log * HIGH), fraction = fma(log, LOW, fma(log, HIGH, -whole));
    // Only a log that is infinite, or too large to have a fraction, needs these bounds.
    return {mantissa * power_of_two(fmin(fmax(fraction, Real(-1)), Real(1))), exponent + whole};
  }

  __device__ Real natural_log() const { return fma(exponent, Real(0.6931471805599453), log(mantissa)); }
};

template <typename Real>
__device__ inline Real unless_negligible(Real posterior) {
  return posterior > Real(sizeof(Real) == sizeof(float) ? 1e-12 : 1e-140) ? posterior : 0;
}

template <typename Real>
__device__ inline void fill_posteriors(const RecursionJob<Real>& job, Real value) {
  const auto fill = [&](Real* array, u64 first, u64 end) {
    for (u64 at = first + threadIdx.x; at < end; at += blockDim.x) array[at] = value;
  };
  const Grids& grids = job.batch.grids;
  const u32 own = blockIdx.x;
  fill(job.posteriors.tokens, grids.token_arc(own, 0, 0), grids.token_arc(own + 1, 0, 0));
  fill(job.posteriors.blanks, grids.blank_arc(own, 0, 0), grids.blank_arc(own + 1, 0, 0));
}

// A probability as a mantissa with a separate exponent, as in ../../scaled.rs.
#pragma once

#include "../../scores.cuh"

template <typename Real>
struct Scaled;

// The fast form. Its range is limited, so `fits` must approve each result.
template <>
struct alignas(8) Scaled<float> {
  // Zero is represented by a very low exponent. A product of three zeros does not overflow it.
  static constexpr int ZERO_EXPONENT = -(1 << 29);
  static constexpr int NEGLIGIBLE_EXPONENT = -60;
  static constexpr int FRACTION_BITS = 23, BIAS = 127;
  // The limit, as a natural log, on a frame's peak and on the growth of a sum over an utterance.
  static constexpr float MAX_LOG = 1 << 20;

  float mantissa;  // Always positive.
  int exponent;

  __device__ static Scaled zero() { return {1, ZERO_EXPONENT}; }
  __device__ static Scaled one() { return {1, 0}; }
  __device__ bool is_zero() const { return exponent == ZERO_EXPONENT; }

  // The mantissa times two to a power that is not positive. It adds to the float's own exponent.
  __device__ float shifted(int power) const {
    const int bounded = max(power, NEGLIGIBLE_EXPONENT);
    return __int_as_float(__float_as_int(mantissa) + bounded * (1 << FRACTION_BITS));
  }

  __device__ Scaled operator+(Scaled other) const {
    const int larger = max(exponent, other.exponent);
    return {shifted(exponent - larger) + other.shifted(other.exponent - larger), larger};
  }

  __device__ Scaled operator*(Scaled other) const {
    return {mantissa * other.mantissa, exponent + other.exponent};
  }

  // The same value with a mantissa from 1 to 2.
  __device__ Scaled normalized() const {
    const u32 bits = __float_as_int(mantissa);
    const u32 fraction = bits & ((1 << FRACTION_BITS) - 1);
    return {__int_as_float(fraction | BIAS << FRACTION_BITS),
            max(exponent + int(bits >> FRACTION_BITS) - BIAS, ZERO_EXPONENT)};
  }

  // The plain value over two to the power of `reference`, which is at least about its own exponent.
  __device__ float relative_to(int reference) const {
    return exponent - reference > NEGLIGIBLE_EXPONENT ? shifted(exponent - reference) : 0;
  }

  // Whether this sum of paths is exact. `Log2` clamps a score to no less than MAX_LOG below its
  // frame's peak, and the rest of a path can add `max_log_growth` to it. Such paths must be
  // negligible.
  __device__ bool fits(float max_log_growth) const {
    return exponent * 0.7f > max_log_growth - MAX_LOG * 0.99f;
  }
};

// A natural log as a power of two, in a whole part and a fraction.
struct Log2 {
  static constexpr float LOG2_E = 1.44269502f, LOG2_E_REST = 1.92596299e-8f;
  // Adding this rounds a number of less than 2^22 to a whole one, which is left in the low bits.
  static constexpr float ROUNDER = 3 << 22;

  float fraction;
  int biased_whole;

  __device__ static Log2 of(float log) {
    log = fmaxf(log, -2 * Scaled<float>::MAX_LOG);
    const float rounded = fmaf(log, LOG2_E, ROUNDER);
    const float fraction = fmaf(log, LOG2_E_REST, fmaf(log, LOG2_E, ROUNDER - rounded));
    return {fraction, __float_as_int(rounded)};
  }

  // The probability relative to that of `peak`. The peak's own is exactly 1, so no rounding error
  // adds up over confident frames.
  __device__ Scaled<float> over(Log2 peak) const {
    return {approximate_exp2(fraction - peak.fraction), biased_whole - peak.biased_whole};
  }
};

// The form that holds any score.
template <>
struct alignas(16) Scaled<double> {
  static constexpr double NEGLIGIBLE_EXPONENT = -500;

  double mantissa;  // Always positive.
  double exponent;  // A whole number, or minus infinity for zero.

  __device__ static Scaled zero() { return {1, -infinity<double>()}; }
  __device__ static Scaled one() { return {1, 0}; }
  __device__ bool is_zero() const { return exponent == -infinity<double>(); }

  // The mantissa times two to a whole power that is not positive. NaN counts as a negligible power.
  __device__ double shifted(double power) const {
    return mantissa * __longlong_as_double(i64(int(fmax(power, NEGLIGIBLE_EXPONENT)) + 1023) << 52);
  }

  __device__ Scaled operator+(Scaled other) const {
    const double larger = fmax(exponent, other.exponent);
    return {shifted(exponent - larger) + other.shifted(other.exponent - larger), larger};
  }

  __device__ Scaled operator*(Scaled other) const {
    return {mantissa * other.mantissa, exponent + other.exponent};
  }

  __device__ Scaled normalized() const {
    const i64 bits = __double_as_longlong(mantissa);
    const i64 power = (bits >> 52) - 1023;
    return {__longlong_as_double(bits - power * (1ll << 52)), exponent + int(power)};
  }

  __device__ double relative_to(double reference) const {
    return exponent - reference > NEGLIGIBLE_EXPONENT ? shifted(exponent - reference) : 0;
  }

  __device__ bool fits(float) const { return !is_zero(); }
};

// exp(score - peak).
__device__ inline void set_probability(Scaled<float>& out, float score, float peak) {
  out = Log2::of(score).over(Log2::of(peak));
}

__device__ inline void set_probability(Scaled<double>& out, double score, double peak) {
  const double power = (score - peak) * 1.4426950408889634;
  const double whole = floor(power);
  out = {exp2(fmax(power - whole, 0.0)), whole};
}

template <typename Real>
__device__ inline double to_log(Scaled<Real> number) {
  return log(double(number.mantissa)) + number.exponent * 0.6931471805599453;
}

// A probability as a mantissa with an exponent of its own, as in ../scaled.rs. Both are doubles, so
// that no score is out of range and no second pass is ever needed.
#pragma once

#include "../gpu/table.cuh"

constexpr double LN_2 = 0.6931471805599453;
constexpr double LOG2_E = 1.4426950408889634;
constexpr double NEGLIGIBLE_EXPONENT = -500;

// Two to a whole power that is not positive. NaN counts as a negligible power.
__device__ inline double power_of_two(double power) {
  const int whole = int(fmax(power, NEGLIGIBLE_EXPONENT));
  return __longlong_as_double((long long)(whole + 1023) << 52);
}

struct alignas(16) Scaled {
  double mantissa;  // Always positive.
  double exponent;  // A whole number, or minus infinity for zero.

  __device__ static Scaled zero() { return {1, -infinity()}; }
  __device__ static Scaled one() { return {1, 0}; }

  __device__ static Scaled from_log(double log) {
    const double power = log * LOG2_E;
    const double whole = floor(power);
    return {exp2(fmax(power - whole, 0.0)), whole};
  }

  __device__ double to_log() const { return log(mantissa) + exponent * LN_2; }

  __device__ Scaled operator+(Scaled other) const {
    const double larger = fmax(exponent, other.exponent);
    return {mantissa * power_of_two(exponent - larger) +
                other.mantissa * power_of_two(other.exponent - larger),
            larger};
  }

  __device__ Scaled operator*(Scaled other) const {
    return {mantissa * other.mantissa, exponent + other.exponent};
  }

  // The same value with a mantissa from 1 to 2.
  __device__ Scaled normalized() const {
    const long long bits = __double_as_longlong(mantissa);
    const long long power = (bits >> 52) - 1023;
    return {__longlong_as_double(bits - power * (1ll << 52)), exponent + int(power)};
  }

  // The plain value over two to the power of `larger`, which is at least its own exponent.
  __device__ double relative_to(double larger) const {
    return exponent - larger > NEGLIGIBLE_EXPONENT ? mantissa * power_of_two(exponent - larger) : 0;
  }
};

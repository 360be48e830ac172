// exp of numbers up to zero, for elu and softmax. See kernels.h on linkage.
#pragma once

#include "simd/vector.h"

namespace speedgate {
namespace {

// At kDegree, Taylor's series for expm1 is within a quarter of an ulp on ±ln(2)/2. kLn2High has so
// few digits that its multiples are exact. exp is computed 2^kScale too large, in order to reach
// subnormal results; at kLowest its exponent field is zero even so, and so is its value.
template <class F>
struct Format;

template <>
struct Format<float> {
  using Bits = uint32_t;
  static constexpr int kMantissa = 23, kBias = 127, kDegree = 7, kScale = 32;
  static constexpr float kLn2High = 0x1.62e4p-1f, kLn2Low = 0x1.7f7d1cp-20f, kLowest = -110.2f;
};

template <>
struct Format<double> {
  using Bits = uint64_t;
  static constexpr int kMantissa = 52, kBias = 1023, kDegree = 13, kScale = 60;
  static constexpr double kLn2High = 0x1.62e42feep-1, kLn2Low = 0x1.a39ef35793c76p-33,
                          kLowest = -750.7;
};

template <class F>
using Lanes = Vector<F, kLanes<F>>;

template <class F>
Lanes<F> all(F value) {
  return broadcast<kLanes<F>>(value);
}

// A NaN in x stays.
template <class V>
V at_least(V floor, V x) {
#ifdef __FMA__
  // With a constant floor, GCC would compare and blend.
  if constexpr (std::is_same_v<V, Vector<float, 8>>) return _mm256_max_ps(floor, x);
  if constexpr (std::is_same_v<V, Vector<double, 4>>) return _mm256_max_pd(floor, x);
#endif
  return floor > x ? floor : x;
}

// One vector's steps form too long a chain for the CPU to overlap with the next vector's, so
// several take each step together.
constexpr int kBatch = 4;

#define EACH(v) _Pragma("GCC unroll 4") for (int v = 0; v < kBatch; ++v)

// exp(x) * 2^Scale as power * (1 + rest), where power is a power of two. It is for x up to zero,
// which is first raised to `lowest`. The lanes of positive ones hold nonsense.
template <class F, int Scale>
struct Exponential {
  Lanes<F> power[kBatch], rest[kBatch];

  template <class T>
  [[gnu::always_inline]] Exponential(const T* from, F lowest) {
    using Bits = typename Format<F>::Bits;
    // Adding this rounds to a whole number, and leaves its biased exponent in the lowest bits.
    constexpr F kRounder = F(Bits{3} << (Format<F>::kMantissa - 1)) + Format<F>::kBias + Scale;
    Lanes<F> r[kBatch];
    EACH(v) {
      r[v] = at_least(all(lowest), load<kLanes<F>>(from + v * kLanes<F>));
      power[v] = multiply_add(r[v], all(F(1.4426950408889634)), all(kRounder));
    }
    EACH(v) {
      const auto n = power[v] - kRounder;
      r[v] = multiply_add(n, all(-Format<F>::kLn2High), r[v]);
      r[v] = multiply_add(n, all(-Format<F>::kLn2Low), r[v]);
      const auto bits = read_as<Vector<Bits, kLanes<F>>>(&power[v]) << Format<F>::kMantissa;
      power[v] = read_as<Lanes<F>>(&bits);
    }
    sum_series<2, 2>(r);
    EACH(v) rest[v] = multiply_add(r[v] * r[v], rest[v], r[v]);
  }

  // Sets `rest` to the sum of r^(k - First) / k! from k = First.
  template <int First, int64_t Factorial>
  [[gnu::always_inline]] void sum_series(const Lanes<F>* r) {
    const auto term = all(F(1) / F(Factorial));
    if constexpr (First == Format<F>::kDegree) {
      EACH(v) rest[v] = term;
    } else {
      sum_series<First + 1, (First + 1) * Factorial>(r);
      EACH(v) rest[v] = multiply_add(rest[v], r[v], term);
    }
  }
};

}  // namespace
}  // namespace speedgate

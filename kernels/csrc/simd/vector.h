// Vectors of any length, on the compiler's vector extensions. See kernels.h on linkage.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#ifdef __FMA__
#include <immintrin.h>
#endif

#include "simd/kernels.h"

namespace speedgate {
namespace {

constexpr Isa kIsa = Isa::SPEEDGATE_ISA;
constexpr int kVectorBytes = kIsa == Isa::avx512 ? 64 : kIsa == Isa::avx2 ? 32 : 16;

enum class BFloat16 : uint16_t {};

// The type that arithmetic on stored values of type T is done in.
template <class T>
using Wide = std::conditional_t<std::is_same_v<T, BFloat16>, float, T>;

template <class T>
constexpr int kLanes = kVectorBytes / sizeof(Wide<T>);

template <class T, int Lanes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(Lanes * sizeof(T))));
};

// GCC passes one-lane vectors through memory.
template <class T>
struct VectorOf<T, 1> {
  using Type = T;
};

template <class T, int Lanes>
using Vector = typename VectorOf<T, Lanes>::Type;

template <class To>
To read_as(const void* bytes) {
  To value;
  __builtin_memcpy(&value, bytes, sizeof value);
  return value;
}

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_arithmetic_v<From>) {
    return static_cast<To>(value);
  } else {
    return __builtin_convertvector(value, To);
  }
}

template <int Lanes, class T>
Vector<T, Lanes> broadcast(T value) {
  return value - Vector<T, Lanes>{};
}

template <int Lanes, class T>
Vector<Wide<T>, Lanes> load(const T* from) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    const auto bits = convert<Vector<uint32_t, Lanes>>(read_as<Vector<uint16_t, Lanes>>(from))
                      << 16;
    return read_as<Vector<float, Lanes>>(&bits);
  } else {
    return read_as<Vector<T, Lanes>>(from);
  }
}

template <int Lanes, class T>
void store(T* to, Vector<Wide<T>, Lanes> value) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    const auto bits = read_as<Vector<uint32_t, Lanes>>(&value);
    const auto nearest_even = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
    // Rounding could carry a NaN's payload into its exponent and sign.
    const auto quiet_nan = broadcast<Lanes>(uint32_t{0x7fc0});
    const auto half = convert<Vector<uint16_t, Lanes>>(value == value ? nearest_even : quiet_nan);
    __builtin_memcpy(to, &half, sizeof half);
  } else {
    __builtin_memcpy(to, &value, sizeof value);
  }
}

// a * b + c, rounded once where the instruction set can. The build forbids the compiler to fuse on
// its own, since two loops that must agree bit for bit might not be fused alike.
template <class V>
V multiply_add(V a, V b, V c) {
#ifdef __AVX512F__
  if constexpr (std::is_same_v<V, Vector<float, 16>>) return _mm512_fmadd_ps(a, b, c);
  if constexpr (std::is_same_v<V, Vector<double, 8>>) return _mm512_fmadd_pd(a, b, c);
#endif
#ifdef __FMA__
  if constexpr (std::is_same_v<V, Vector<float, 8>>) return _mm256_fmadd_ps(a, b, c);
  if constexpr (std::is_same_v<V, Vector<double, 4>>) return _mm256_fmadd_pd(a, b, c);
  if constexpr (std::is_same_v<V, Vector<float, 4>>) return _mm_fmadd_ps(a, b, c);
  if constexpr (std::is_same_v<V, Vector<double, 2>>) return _mm_fmadd_pd(a, b, c);
  if constexpr (std::is_same_v<V, float>) {
    return __builtin_fmaf(a, b, c);
  } else if constexpr (std::is_same_v<V, double>) {
    return __builtin_fma(a, b, c);
  } else {  // Two floats have no instruction of their own.
    for (unsigned lane = 0; lane < sizeof a / sizeof a[0]; ++lane) {
      c[lane] = multiply_add(a[lane], b[lane], c[lane]);
    }
    return c;
  }
#else
  return a * b + c;
#endif
}

// 0, 1, 2 and so on.
template <class T, int Lanes>
Vector<T, Lanes> lane_numbers() {
  T numbers[Lanes];
  for (int lane = 0; lane < Lanes; ++lane) numbers[lane] = lane;
  return read_as<Vector<T, Lanes>>(numbers);
}

// Adds the upper half of a vector to the lower half.
template <class T, int Lanes>
[[gnu::always_inline]] inline Vector<T, Lanes / 2> fold(Vector<T, Lanes> vector) {
  // Compilers recognise this as a shuffle. Copying the halves would go through memory.
  return [&]<int... Lane>(std::integer_sequence<int, Lane...>) __attribute__((always_inline)) {
    using Half = Vector<T, Lanes / 2>;
    return Half{vector[Lane]...} + Half{vector[Lanes / 2 + Lane]...};
  }(std::make_integer_sequence<int, Lanes / 2>{});
}

template <class T, int Lanes>
[[gnu::always_inline]] inline T sum_lanes(Vector<T, Lanes> vector) {
  if constexpr (Lanes == 1) {
    return vector;
  } else {
    return sum_lanes<T, Lanes / 2>(fold<T, Lanes>(vector));
  }
}

// Calls `call(T{})` with the type that stores `dtype`, which is one of the three float types.
template <class Call>
auto with_float_type(Dtype dtype, Call call) {
  if (dtype == Dtype::float64) return call(double{});
  if (dtype == Dtype::bfloat16) return call(BFloat16{});
  return call(float{});
}

// Likewise for the kernels that take only float32 and float64.
template <class Call>
void with_float_or_double(Dtype dtype, Call call) {
  dtype == Dtype::float64 ? call(double{}) : call(float{});
}

// Calls `call.template operator()<Lanes>()` with the most lanes, up to Most, that fit `columns`.
template <int Most, class Call>
auto with_lanes(int64_t columns, Call call) {
  if constexpr (Most > 1) {
    if (columns < Most) return with_lanes<Most / 2>(columns, call);
  }
  return call.template operator()<Most>();
}

}  // namespace
}  // namespace speedgate

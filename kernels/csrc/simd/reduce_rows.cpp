#include "simd/kernels.h"
#include "simd/reduction.h"
#include "simd/vector.h"

namespace speedgate {
namespace {

constexpr int kCacheLine = 64;

// Reduces Count vectors' worth of columns over one group. The totals stay in registers, so each
// output is written once and never read.
template <class Op, int Lanes, int Count, class T>
[[gnu::always_inline]] inline void reduce_tile(const T* src, int64_t stride, const int32_t* members,
                                               int32_t size, T* out) {
  Vector<Wide<T>, Lanes> totals[Count];
#pragma GCC unroll 8
  for (int v = 0; v < Count; ++v) totals[v] = broadcast<Lanes>(Wide<T>(Op::kIdentity));

  for (int32_t i = 0; i < size; ++i) {
    // The hardware cannot guess the next row, as it depends on the graph.
    const auto* ahead = reinterpret_cast<const char*>(src + members[i + kLookahead] * stride);
#pragma GCC unroll 8
    for (unsigned byte = 0; byte < Count * Lanes * sizeof(T); byte += kCacheLine) {
      __builtin_prefetch(ahead + byte);
    }
    const T* row = src + members[i] * stride;
#pragma GCC unroll 8
    for (int v = 0; v < Count; ++v)
      totals[v] = Op::combine(totals[v], load<Lanes>(row + v * Lanes));
  }

#pragma GCC unroll 8
  for (int v = 0; v < Count; ++v) {
    store<Lanes>(out + v * Lanes, Op::finish(totals[v], Wide<T>(size)));
  }
}

// Needs columns >= Lanes, or no columns at all.
template <class Op, int Lanes, class T>
void reduce_range(const T* src, int64_t columns, Groups groups, Range range, T* out) {
  for (int64_t group = range.begin; group < range.end; ++group) {
    const int32_t* members = groups.members + groups.offsets[group];
    const int32_t size = groups.offsets[group + 1] - groups.offsets[group];
    int64_t column = 0;
    const auto tiles_of = [&]<int Count>() __attribute__((always_inline)) {
      for (; column + Count * Lanes <= columns; column += Count * Lanes) {
        reduce_tile<Op, Lanes, Count>(src + column, columns, members, size,
                                      out + group * columns + column);
      }
    };
    if constexpr (Lanes == kLanes<T>) {
      tiles_of.template operator()<8>();
      tiles_of.template operator()<4>();
      tiles_of.template operator()<2>();
    }
    while (column < columns) {
      // The last vector steps back over finished columns instead of running past the row.
      if (column + Lanes > columns) column = columns - Lanes;
      tiles_of.template operator()<1>();
    }
  }
}

template <class T>
void reduce_as(const Matrix& src, const Groups& groups, Range range, Reduce reduce,
               const Matrix& out) {
  with_reduction(reduce, [&]<class Op>(Op) {
    with_lanes<kLanes<T>>(src.columns, [&]<int Lanes>() {
      reduce_range<Op, Lanes>(static_cast<const T*>(src.data), src.columns, groups, range,
                              static_cast<T*>(out.data));
    });
  });
}

}  // namespace

template <>
void reduce_rows<kIsa>(const Matrix& src, const Groups& groups, Range range, Reduce reduce,
                       const Matrix& out) {
  with_float_type(src.dtype, [&]<class T>(T) { reduce_as<T>(src, groups, range, reduce, out); });
}

}  // namespace speedgate

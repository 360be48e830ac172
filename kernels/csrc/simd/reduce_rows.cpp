#include "simd/kernels.h"
#include "simd/reduction.h"
#include "simd/rows.h"

namespace speedgate {
namespace {

// Reading a row of 512 bytes in one go is worth a total or two that spill from the registers.
constexpr int kMostVectors = kIsa == Isa::avx2 ? 16 : 8;

// The totals stay in registers, so each output is written once and never read.
template <class Op, class T, int Lanes, bool Weighted>
void reduce_groups(const Matrix& x, Groups groups, Reducer reducer, const Matrix& out) {
  const int64_t columns = columns_of<Lanes>(x);
  const T* values = static_cast<const T*>(x.data);
  const auto* weights = static_cast<const Wide<T>*>(groups.weights);
  const int32_t* ahead = groups.sources + lookahead(columns * sizeof(T));
  const Wide<T> empty = reducer.empty;
  T* result = static_cast<T*>(out.data) + groups.first * columns;

  for (int64_t group = 0; group < groups.count; ++group, result += columns) {
    const int64_t begin = groups.offsets[group], end = groups.offsets[group + 1];
    const Wide<T> start = begin < end ? Wide<T>(Op::kIdentity) : empty;
    const Wide<T> divisor = end - begin + (begin == end);
    for_each_tile<T, Lanes, kMostVectors>(columns, [&]<int Count>(int64_t column) SPEEDGATE_INLINE {
      Vector<Wide<T>, Lanes> totals[Count];
      SPEEDGATE_UNROLL
      for (int v = 0; v < Count; ++v) totals[v] = broadcast<Lanes>(start);
      for (int64_t i = begin; i < end; ++i) {
        if (Lanes > 1) prefetch<Count * Lanes * sizeof(T)>(values + ahead[i] * columns + column);
        const T* row = values + groups.sources[i] * columns + column;
        SPEEDGATE_UNROLL
        for (int v = 0; v < Count; ++v) {
          const auto value = load<Lanes>(row + v * Lanes);
          totals[v] = Op::combine(totals[v], Weighted ? value * weights[i] : value);
        }
      }
      SPEEDGATE_UNROLL
      for (int v = 0; v < Count; ++v) {
        store<Lanes>(result + column + v * Lanes,
                     Op::kIsLinear ? finish(totals[v], divisor, reducer.kind) : totals[v]);
      }
    });
  }
}

}  // namespace

template <>
void reduce_rows<kIsa>(const Matrix& x, const Groups& groups, Reducer reducer, const Matrix& out) {
  with_vectors(x, [&]<class T, int Lanes>() {
    with_reduction(reducer.kind, [&]<class Op>(Op) {
      if (groups.weights) return reduce_groups<Op, T, Lanes, true>(x, groups, reducer, out);
      return reduce_groups<Op, T, Lanes, false>(x, groups, reducer, out);
    });
  });
}

}  // namespace speedgate

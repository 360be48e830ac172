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
  const Wide<T> starts[] = {Wide<T>(reducer.empty), Op::kIdentity};
  T* const result = static_cast<T*>(out.data) + groups.first * columns;
  const bool is_mean = Op::kIsLinear && reducer.kind == Reduce::mean;

  // A row of several tiles is finished while it is in cache. One of a single tile need not stop.
  const int64_t step =
      (columns & (columns - 1)) || columns > kMostVectors * Lanes ? 2 : groups.count;
  for (int64_t first = 0; first < groups.count; first += step) {
    const int64_t last = first + step < groups.count ? first + step : groups.count;
    for_each_tile<T, Lanes, kMostVectors>(columns, [&]<int Count>(int64_t column) SPEEDGATE_INLINE {
      const T* const tile = values + column;
      for (int64_t group = first, i = groups.offsets[first]; group < last; ++group) {
        const int64_t end = groups.offsets[group + 1], size = end - i;
        Vector<Wide<T>, Lanes> totals[Count];
        SPEEDGATE_UNROLL
        for (auto& total : totals) total = broadcast<Lanes>(starts[size > 0]);
        for (; i < end; ++i) {
          if (Lanes > 1) prefetch<Count * Lanes * sizeof(T)>(tile + ahead[i] * columns);
          const T* row = tile + groups.sources[i] * columns;
          SPEEDGATE_UNROLL
          for (int v = 0; v < Count; ++v) {
            const auto value = load<Lanes>(row + v * Lanes);
            totals[v] = Op::combine(totals[v], Weighted ? value * weights[i] : value);
          }
        }
        if (is_mean) {
          SPEEDGATE_UNROLL
          for (auto& total : totals) total /= Wide<T>(size + (size == 0));
        }
        SPEEDGATE_UNROLL
        for (int v = 0; v < Count; ++v) {
          store<Lanes>(result + group * columns + column + v * Lanes, totals[v]);
        }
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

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
  const bool prefetches = Lanes > 1 && is_worth_prefetching(x);
  const Wide<T> starts[] = {Wide<T>(reducer.empty), Op::kIdentity};
  T* const result = static_cast<T*>(out.data) + groups.first * columns;
  const bool is_mean = Op::kIsLinear && reducer.kind == Reduce::mean;

  // A row of several tiles is finished while it is in cache. One of a single tile need not stop.
  const int64_t vectors = (columns + Lanes - 1) / Lanes;
  const int64_t step = vectors <= kMostVectors ? groups.count : 2;
  for (int64_t first = 0; first < groups.count; first += step) {
    const int64_t last = first + step < groups.count ? first + step : groups.count;
    const auto reduce = [&]<int Count>(Tile<Lanes, Count> tile) SPEEDGATE_INLINE {
      for (int64_t group = first, i = groups.offsets[first]; group < last; ++group) {
        const int64_t end = groups.offsets[group + 1], size = end - i;
        Vector<Wide<T>, Lanes> totals[Count];
        SPEEDGATE_UNROLL
        for (auto& total : totals) total = broadcast<Lanes>(starts[size > 0]);
        for (; i < end; ++i) {
          if (prefetches) tile.prefetch_from(values + ahead[i] * columns);
          const T* row = values + groups.sources[i] * columns;
          SPEEDGATE_UNROLL
          for (int v = 0; v < Count; ++v) {
            const auto value = load<Lanes>(tile.in(row, v));
            totals[v] = Weighted ? Op::combine(totals[v], value, weights[i])
                                 : Op::combine(totals[v], value);
          }
        }
        if (is_mean) {
          SPEEDGATE_UNROLL
          for (auto& total : totals) total /= Wide<T>(size + (size == 0));
        }
        SPEEDGATE_UNROLL
        for (int v = 0; v < Count; ++v) store<Lanes>(result + group * columns + tile[v], totals[v]);
      }
    };
    for_each_tile<T, Lanes, kMostVectors>(columns, reduce);
  }
}

void reduce_short_rows(const Matrix& x, const Groups& groups, Reducer reducer, const Matrix& out) {
  with_vectors(x, [&]<class T, int Lanes>() {
    with_reduction(reducer.kind, [&]<class Op>(Op) {
      if (groups.weights) return reduce_groups<Op, T, Lanes, true>(x, groups, reducer, out);
      return reduce_groups<Op, T, Lanes, false>(x, groups, reducer, out);
    });
  });
}

// The sum or the mean of one group, in float64. In float32, a sum of ones stops growing at 2^24.
template <class T>
void sum_long_row(const Matrix& x, const Groups& groups, int64_t group, bool is_mean, T* out) {
  constexpr int64_t kColumns = 256;
  const auto* weights = static_cast<const Wide<T>*>(groups.weights);
  const int64_t begin = groups.offsets[group], end = groups.offsets[group + 1];
  const int32_t* ahead = groups.sources + lookahead(x.columns * sizeof(T));
  for (int64_t first = 0; first < x.columns; first += kColumns) {
    const int64_t width = x.columns - first < kColumns ? x.columns - first : kColumns;
    const T* const values = static_cast<const T*>(x.data) + first;
    double totals[kColumns] = {};
    for (int64_t i = begin; i < end; ++i) {
      prefetch(values + ahead[i] * x.columns, width * sizeof(T));
      const T* const row = values + groups.sources[i] * x.columns;
      const double weight = weights ? weights[i] : 1;
      for_each_vector<kLanes<double>>(0, width, [&]<int Lanes>(int64_t column) SPEEDGATE_INLINE {
        const auto value = convert<Vector<double, Lanes>>(load<Lanes>(row + column));
        store<Lanes>(totals + column,
                     multiply_add(value, broadcast<Lanes>(weight), load<Lanes>(totals + column)));
      });
    }
    for (int64_t column = 0; column < width; ++column) {
      store<1>(out + first + column, totals[column] / (is_mean ? end - begin : 1));
    }
  }
}

}  // namespace

template <>
void reduce_rows<kIsa>(const Matrix& x, const Groups& groups, Reducer reducer, const Matrix& out) {
  Groups rest = groups;
  const bool is_mean = reducer.kind == Reduce::mean;
  if ((is_mean || reducer.kind == Reduce::sum) && groups.offsets[groups.count] > kLongRow) {
    for (int64_t group = 0; group < groups.count; ++group) {
      if (groups.offsets[group + 1] - groups.offsets[group] <= kLongRow) continue;
      const int64_t row = groups.first + group;
      rest.count = row - rest.first;
      reduce_short_rows(x, rest, reducer, out);
      with_float_type(x.dtype, [&]<class T>(T) {
        sum_long_row(x, groups, group, is_mean, static_cast<T*>(out.data) + row * x.columns);
      });
      rest.first = row + 1;
      rest.count = groups.count - group - 1;
      rest.offsets = groups.offsets + group + 1;
    }
  }
  reduce_short_rows(x, rest, reducer, out);
}

}  // namespace speedgate

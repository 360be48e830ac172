#include "batches.h"
#include "simd/kernels.h"
#include "simd/reduction.h"
#include "simd/rows.h"

namespace speedgate {
namespace {

// Replaces each vector of `row` with `update(column)`. Needs columns >= Lanes.
template <int Lanes, class T, class Update>
SPEEDGATE_INLINE inline void update_row(T* row, int64_t columns, Update update) {
  // The last vector may overlap the one before it, so it is computed before that one is stored.
  const auto last = update(columns - Lanes);
  for (int64_t column = 0; column < columns - Lanes; column += Lanes) {
    store<Lanes>(row + column, update(column));
  }
  store<Lanes>(row + columns - Lanes, last);
}

// Columns is the width if the compiler is to know it, or else 0.
template <class Op, class T, int Lanes, int Columns, bool Weighted>
void accumulate(const Matrix& x, Pairs pairs, const Matrix& out) {
  const int64_t columns = Columns ? Columns : x.columns;
  const T* values = static_cast<const T*>(x.data);
  const T* weights = static_cast<const T*>(pairs.weights);
  T* result = static_cast<T*>(out.data);
  const int64_t ahead = lookahead(2 * columns * sizeof(T));

  const auto find = [&](int64_t i) SPEEDGATE_INLINE { return result + pairs.targets[i] * columns; };
  in_batches<Lanes == 1 ? 8
             : Columns  ? 4
                        : 2>(pairs.size, find, [&](int64_t i, T* totals) SPEEDGATE_INLINE {
    if (Lanes > 1) {
      prefetch(values + pairs.sources[i + ahead] * columns, columns * sizeof(T));
      prefetch(find(i + ahead), columns * sizeof(T));
    }
    const T* row = values + pairs.sources[i] * columns;
    const T weight = Weighted ? weights[i] : 1;
    update_row<Lanes>(totals, columns, [&](int64_t column) SPEEDGATE_INLINE {
      const auto value = load<Lanes>(row + column), total = load<Lanes>(totals + column);
      return Weighted ? Op::combine(total, value, weight) : Op::combine(total, value);
    });
  });
}

template <class Op, class T, int Lanes, bool Weighted>
void accumulate_width(const Matrix& x, const Pairs& pairs, const Matrix& out) {
  constexpr int kLine = kCacheLine / sizeof(T);
  if constexpr (Lanes == kLanes<T>) {
    if (x.columns == kLine) return accumulate<Op, T, Lanes, kLine, Weighted>(x, pairs, out);
  }
  accumulate<Op, T, Lanes, Lanes == 1, Weighted>(x, pairs, out);
}

template <class Call>
void with_native_vectors(const Matrix& matrix, Call call) {
  with_vectors(matrix, [&]<class T, int Lanes>() {
    if constexpr (std::is_same_v<T, Wide<T>>) call.template operator()<T, Lanes>();
  });
}

}  // namespace

template <>
void start_rows<kIsa>(Reduce reduce, int32_t* counts, const Matrix& out) {
  const double identity = with_reduction(reduce, []<class Op>(Op) { return Op::kIdentity; });
  const int64_t items = out.rows * out.columns;
  const auto fill = [&]<class T>(T* start) {
    for (int64_t i = 0; i < items; ++i) start[i] = T(identity);
  };
  if (out.dtype == Dtype::float64) {
    fill(static_cast<double*>(out.data));
  } else {
    fill(static_cast<float*>(out.data));
  }
  if (counts) __builtin_memset(counts, 0, out.rows * sizeof *counts);
}

template <>
void accumulate_rows<kIsa>(const Matrix& x, const Pairs& pairs, Reduce reduce, int32_t* counts,
                           const Matrix& out) {
  if (counts) count_rows(pairs.targets, pairs.size, counts);
  with_native_vectors(x, [&]<class T, int Lanes>() {
    with_reduction(reduce, [&]<class Op>(Op) {
      if (pairs.weights) return accumulate_width<Op, T, Lanes, true>(x, pairs, out);
      return accumulate_width<Op, T, Lanes, false>(x, pairs, out);
    });
  });
}

template <>
void finish_rows<kIsa>(Reducer reducer, const int32_t* counts, const Matrix& out) {
  with_native_vectors(out, [&]<class T, int Lanes>() {
    const int64_t columns = columns_of<Lanes>(out);
    const auto empty = broadcast<Lanes>(T(reducer.empty));
    T* const result = static_cast<T*>(out.data);
    for (int64_t row = 0, rows = out.rows; row < rows; ++row) {
      T* totals = result + row * columns;
      // As a vector, the count selects without a branch, which would be hard to predict.
      const auto count = broadcast<Lanes>(T(counts[row]));
      update_row<Lanes>(totals, columns, [&](int64_t column) {
        const auto total = load<Lanes>(totals + column);
        const auto finished = reducer.kind == Reduce::mean ? total / count : total;
        return count > 0 ? finished : empty;
      });
    }
  });
}

}  // namespace speedgate

#include "simd/kernels.h"
#include "simd/reduction.h"
#include "simd/vector.h"

namespace speedgate {
namespace {

// Replaces each vector of `row` with `update(column)`. Needs
// columns >= Lanes.
template <int Lanes, class T, class Update>
[[gnu::always_inline]] inline void update_row(T* row, int64_t columns, Update update) {
  // The last vector may overlap the one before it, so it is computed before that one is stored.
  const auto last = update(columns - Lanes);
  for (int64_t column = 0; column < columns - Lanes; column += Lanes) {
    store<Lanes>(row + column, update(column));
  }
  store<Lanes>(row + columns - Lanes, last);
}

template <class Op, int Lanes, class T, class Entry>
bool accumulate(const T* src, const Entry* index, int64_t size, int64_t rows, int64_t width,
                int32_t* counts, T* out) {
  // One lane means one column; saying so lets the compiler drop the inner loops.
  const int64_t columns = Lanes == 1 ? 1 : width;
  for (int64_t i = 0; i < rows * columns; ++i) out[i] = Op::kIdentity;

  for (int64_t i = 0; i < size; ++i) {
    const int64_t row = index[i];
    if (row < 0 || row >= rows) return false;
    if (Lanes > 1 && i + kLookahead < size) {
      // That entry is not checked yet, so the address is formed as an integer; a prefetch of any
      // address is harmless.
      const uintptr_t offset = uintptr_t(index[i + kLookahead]) * columns * sizeof(T);
      __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(out) + offset), 1);
    }
    if constexpr (Op::kNeedsCount) ++counts[row];
    T* totals = out + row * columns;
    const T* values = src + i * columns;
    update_row<Lanes>(totals, columns, [&](int64_t column) {
      return Op::combine(load<Lanes>(totals + column), load<Lanes>(values + column));
    });
  }

  if constexpr (Op::kNeedsCount) {
    for (int64_t row = 0; row < rows; ++row) {
      T* totals = out + row * columns;
      const T count = counts[row];
      update_row<Lanes>(totals, columns, [&](int64_t column) {
        return Op::finish(load<Lanes>(totals + column), count);
      });
    }
  }
  return true;
}

template <class T>
bool accumulate_as(const Matrix& src, const Index& index, Reduce reduce, int32_t* counts,
                   const Matrix& out) {
  return with_reduction(reduce, [&]<class Op>(Op) {
    return with_lanes<kLanes<T>>(src.columns, [&]<int Lanes>() {
      const auto run = [&](const auto* entries) {
        return accumulate<Op, Lanes>(static_cast<const T*>(src.data), entries, index.size, out.rows,
                                     out.columns, counts, static_cast<T*>(out.data));
      };
      return index.is_int64 ? run(static_cast<const int64_t*>(index.data))
                            : run(static_cast<const int32_t*>(index.data));
    });
  });
}

}  // namespace

template <>
bool accumulate_rows<kIsa>(const Matrix& src, const Index& index, Reduce reduce, int32_t* counts,
                           const Matrix& out) {
  return src.dtype == Dtype::float64 ? accumulate_as<double>(src, index, reduce, counts, out)
                                     : accumulate_as<float>(src, index, reduce, counts, out);
}

}  // namespace speedgate

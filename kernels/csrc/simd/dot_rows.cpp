#include "simd/kernels.h"
#include "simd/reduction.h"
#include "simd/rows.h"

namespace speedgate {
namespace {

// Columns is the width if the compiler is to know it, or else 0. InOrder says that the targets
// rise, so that the hardware prefetches their rows.
template <class Op, class T, int Lanes, int Columns = Lanes == 1, bool InOrder = false>
void dot(const Matrix& x, Pairs pairs, const Matrix& other, Wide<T>* out) {
  using V = Vector<Wide<T>, Lanes>;
  using Other = std::conditional_t<Op::kIsLinear, T, Wide<T>>;
  const int64_t columns = Columns ? Columns : x.columns;
  const int64_t stride = Op::kIsLinear ? columns : 2 * columns;
  const T* values = static_cast<const T*>(x.data);
  const Other* others = static_cast<const Other*>(other.data);
  const auto* weights = static_cast<const Wide<T>*>(pairs.weights);
  const int64_t ahead = lookahead(columns * sizeof(T));

  // The last vector steps back over columns that are already counted, and must leave those out.
  const auto is_new = lane_numbers<Wide<T>, Lanes>() >= Wide<T>(Lanes - columns % Lanes);

  // Less than two vectors, which lie in up to three cache lines unless the row is aligned.
  const auto prefetch_rest = [=](const auto* row, int64_t column) SPEEDGATE_INLINE {
    prefetch<1>(row + column);
    if (Columns) return;
    if (Lanes * sizeof(T) == kCacheLine) prefetch<1>(row + columns - Lanes);
    prefetch<1>(row + columns - 1);
  };

  for (int64_t i = 0; i < pairs.size; ++i) {
    const T* row = values + pairs.sources[i] * columns;
    const T* later_row = values + pairs.sources[i + ahead] * columns;
    const Other* partner = others + pairs.targets[i] * stride;
    const Other* later_partner = others + pairs.targets[i + ahead] * stride;
    const auto add = [&](V total, int64_t column) SPEEDGATE_INLINE {
      const V value = load<Lanes>(row + column), factor = load<Lanes>(partner + column);
      if constexpr (Op::kIsLinear) {
        return multiply_add(value, factor, total);
      } else {
        const V share = load<Lanes>(partner + columns + column);
        return multiply_add(value, Op::part(value * weights[i], factor, share), total);
      }
    };
    V even{}, odd{};
    int64_t column = 0;
#pragma GCC unroll 2
    for (; column + 2 * Lanes <= columns; column += 2 * Lanes) {
      prefetch<2 * Lanes * sizeof(T)>(later_row + column);
      if (!InOrder) prefetch<2 * Lanes * sizeof(T)>(later_partner + column);
      even = add(even, column);
      odd = add(odd, column + Lanes);
    }
    if (column < columns) {
      if (Lanes > 1) prefetch_rest(later_row, column);
      if (Lanes > 1 && !InOrder) prefetch_rest(later_partner, column);
      if (column + Lanes <= columns) even = add(even, column);
      if (columns % Lanes) odd = is_new ? add(odd, columns - Lanes) : odd;
    }
    out[i] = sum_lanes<Wide<T>, Lanes>(even + odd);
  }
}

}  // namespace

template <>
void dot_rows<kIsa>(const Matrix& x, const Pairs& pairs, bool in_order, Reduce reduce,
                    const Matrix& other, void* out) {
  with_vectors(x, [&]<class T, int Lanes>() {
    with_reduction(reduce, [&]<class Op>(Op) {
      auto* products = static_cast<Wide<T>*>(out);
      if constexpr (Op::kIsLinear && Lanes == kLanes<T>) {
        if (in_order && x.columns == 16)
          return dot<Op, T, Lanes, 16, true>(x, pairs, other, products);
        if (in_order) return dot<Op, T, Lanes, 0, true>(x, pairs, other, products);
      }
      dot<Op, T, Lanes>(x, pairs, other, products);
    });
  });
}

}  // namespace speedgate

#include "simd/exponential.h"
#include "simd/heads.h"
#include "simd/rows.h"

namespace speedgate {
namespace {

// Sums are kept in float64, since a group may have millions of rows.
constexpr int kMostLanes = kLanes<double>;

// Calls `visit.template operator()<Lanes>(begin, end)` for each vector of columns in each group.
// Its items start at begin, begin + columns and so on, before `end`.
template <class Visit>
SPEEDGATE_INLINE inline void for_each_column(const Groups& groups, int64_t columns, Visit visit) {
  for (int64_t group = 0; group < groups.count; ++group) {
    const int64_t begin = groups.offsets[group] * columns;
    const int64_t end = groups.offsets[group + 1] * columns;
    for_each_vector<kMostLanes>(0, columns, [&]<int Count>(int64_t column) SPEEDGATE_INLINE {
      visit.template operator()<Count>(begin + column, end);
    });
  }
}

// Each item becomes its exponential, times a constant that the softmax divides out again.
template <class F>
void exponentiate(F* items, int64_t size) {
  constexpr int kStep = kBatch * kLanes<F>;
  static_assert(kStep <= kSoftmaxPadding);
  for (int64_t i = size; i % kStep; ++i) items[i] = 0;
  for (int64_t i = 0; i < size; i += kStep) {
    const Exponential<F, Format<F>::kScale> e(items + i, Format<F>::kLowest);
    EACH(v) {
      store<kLanes<F>>(items + i + v * kLanes<F>, multiply_add(e.power[v], e.rest[v], e.power[v]));
    }
  }
}

}  // namespace

template <>
void softmax_rows<kIsa>(const Groups& groups, const Matrix& scores) {
  with_float_or_double(scores.dtype, [&]<class F>(F) {
    F* const items = static_cast<F*>(scores.data);
    const int64_t step = scores.columns;
    for_each_column(groups, step, [=]<int Count>(int64_t begin, int64_t end) SPEEDGATE_INLINE {
      // A NaN is passed over here, and reaches the whole group through the sum.
      auto largest = broadcast<Count>(F(-__builtin_inff()));
      for (int64_t i = begin; i < end; i += step) {
        const auto score = load<Count>(items + i);
        largest = score > largest ? score : largest;
      }
      for (int64_t i = begin; i < end; i += step) {
        store<Count>(items + i, load<Count>(items + i) - largest);
      }
    });
    exponentiate(items, groups.offsets[groups.count] * step);
    for_each_column(groups, step, [=]<int Count>(int64_t begin, int64_t end) SPEEDGATE_INLINE {
      Vector<double, Count> sum{};
      for (int64_t i = begin; i < end; i += step) {
        sum += convert<Vector<double, Count>>(load<Count>(items + i));
      }
      const auto total = convert<Vector<F, Count>>(sum);
      for (int64_t i = begin; i < end; i += step) {
        store<Count>(items + i, load<Count>(items + i) / total);
      }
    });
  });
}

template <>
void softmax_gradient_rows<kIsa>(const Groups& groups, const Matrix& weights, const Matrix& grad) {
  with_float_or_double(grad.dtype, [&]<class F>(F) {
    const F* const factors = static_cast<const F*>(weights.data);
    F* const items = static_cast<F*>(grad.data);
    const int64_t step = grad.columns;
    for_each_column(groups, step, [=]<int Count>(int64_t begin, int64_t end) SPEEDGATE_INLINE {
      Vector<double, Count> sum{};
      for (int64_t i = begin; i < end; i += step) {
        sum += convert<Vector<double, Count>>(load<Count>(factors + i) * load<Count>(items + i));
      }
      const auto mean = convert<Vector<F, Count>>(sum);
      for (int64_t i = begin; i < end; i += step) {
        store<Count>(items + i, load<Count>(factors + i) * (load<Count>(items + i) - mean));
      }
    });
  });
}

}  // namespace speedgate

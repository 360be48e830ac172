#include "simd/exponential.h"
#include "simd/pointwise.h"

namespace speedgate {
namespace {

template <Elu Form, class T>
void loop(const void* inputs, const void* grads, void* outs, int64_t count, double wide_alpha) {
  using F = Wide<T>;
  constexpr int kStep = kLanes<T>, kScale = Format<F>::kScale;
  static_assert(kBlockItems % (kBatch * kStep) == 0);
  const F alpha = static_cast<F>(wide_alpha);
  for (int64_t i = 0; i < count; i += kBatch * kStep) {
    const T* input = static_cast<const T*>(inputs) + i;
    T* out = static_cast<T*>(outs) + i;
    const auto store_gradient = [&](int v, Lanes<F> slope) {
      const auto grad = load<kStep>(static_cast<const T*>(grads) + i + v * kStep);
      const auto x = load<kStep>(input + v * kStep);
      store<kStep>(out + v * kStep, grad * (x > 0 ? all(F{1}) : slope));
    };
    if constexpr (Form == Elu::forward) {
      const Exponential<F, 0> e(input, -40);
      EACH(v) {
        const auto x = load<kStep>(input + v * kStep);
        const auto negative = alpha * multiply_add(e.power[v], e.rest[v], e.power[v] - 1);
        store<kStep>(out + v * kStep, x < 0 ? negative : x);
      }
    } else if constexpr (Form == Elu::backward) {
      const Exponential<F, kScale> e(input, Format<F>::kLowest);
      const F factor = alpha / F(int64_t{1} << kScale);
      EACH(v) store_gradient(v, factor * multiply_add(e.power[v], e.rest[v], e.power[v]));
    } else {
      EACH(v) store_gradient(v, load<kStep>(input + v * kStep) + alpha);
    }
  }
}

}  // namespace

template <>
PointwiseLoop elu_loop<kIsa>(Elu form, Dtype dtype) {
  return with_float_type(dtype, [&]<class T>(T) -> PointwiseLoop {
    if (form == Elu::forward) return loop<Elu::forward, T>;
    if (form == Elu::backward) return loop<Elu::backward, T>;
    return loop<Elu::backward_from_result, T>;
  });
}

}  // namespace speedgate

// The five reductions, on scalars and vectors alike. See kernels.h on linkage.
#pragma once

#include "types.h"

namespace speedgate {
namespace {

template <Reduce kind>
struct Reduction {
  static constexpr double kIdentity = kind == Reduce::max    ? -__builtin_inf()
                                      : kind == Reduce::min  ? __builtin_inf()
                                      : kind == Reduce::prod ? 1
                                                             : 0;

  // Whether finish() does anything.
  static constexpr bool kNeedsCount = kind != Reduce::sum && kind != Reduce::prod;

  template <class V>
  static V combine(V total, V value) {
    if constexpr (kind == Reduce::max || kind == Reduce::min) {
      // A NaN total loses no comparison and so stays; a NaN value has to be let in.
      const V best =
          kind == Reduce::max ? (value > total ? value : total) : (value < total ? value : total);
      return value == value ? best : value;
    } else if constexpr (kind == Reduce::prod) {
      return total * value;
    } else {
      return total + value;
    }
  }

  template <class V, class Scalar>
  static V finish(V total, Scalar count) {
    if constexpr (kind == Reduce::mean) {
      return total / (count > 1 ? count : 1);
    } else if constexpr (kNeedsCount) {
      return count > 0 ? total : V{};
    } else {
      return total;
    }
  }
};

// Calls `call(Reduction<kind>{})`.
template <class Call>
auto with_reduction(Reduce kind, Call call) {
  if (kind == Reduce::sum) return call(Reduction<Reduce::sum>{});
  if (kind == Reduce::mean) return call(Reduction<Reduce::mean>{});
  if (kind == Reduce::max) return call(Reduction<Reduce::max>{});
  if (kind == Reduce::min) return call(Reduction<Reduce::min>{});
  return call(Reduction<Reduce::prod>{});
}

}  // namespace
}  // namespace speedgate

// The reductions, on scalars and vectors alike. See kernels.h on linkage.
#pragma once

#include "simd/vector.h"
#include "types.h"

namespace speedgate {
namespace {

// A mean is a sum until it is finished.
template <Reduce kind>
struct Reduction {
  static constexpr bool kIsLinear = kind == Reduce::sum;

  static constexpr float kIdentity = kind == Reduce::max    ? -__builtin_inff()
                                     : kind == Reduce::min  ? __builtin_inff()
                                     : kind == Reduce::prod ? 1
                                                            : 0;

  template <class V>
  static V combine(V total, V value) {
    if constexpr (kind == Reduce::sum) {
      return total + value;
    } else if constexpr (kind == Reduce::prod) {
      return total * value;
    } else {
      // A NaN total loses no comparison and so stays; a NaN value has to be let in.
      const V best =
          kind == Reduce::max ? (value > total ? value : total) : (value < total ? value : total);
      if constexpr (std::is_arithmetic_v<V>) {
        return value == value ? best : value;
      } else {
        // All ones is a NaN, and costs less than a blend.
        const auto is_nan = value != value;
        return V(decltype(is_nan)(best) | is_nan);
      }
    }
  }

  template <class V, class F>
  static V combine(V total, V value, F weight) {
    const V weights = weight - V{};  // The weight in every lane.
    return kIsLinear ? multiply_add(value, weights, total) : combine(total, value * weights);
  }

  // What the gradient needs to know of a group: the extremum and how many values tie for it, or how
  // many values are zero and the product of the rest.
  template <class V>
  struct Tally {
    V key = V{} + (kind == Reduce::prod ? 0 : kIdentity);
    V amount = V{} + (kind == Reduce::prod ? 1 : 0);

    void add(V value) {
      const V zero{}, one = zero + 1;
      if constexpr (kind == Reduce::prod) {
        key += value == 0 ? one : zero;
        amount *= value == 0 ? one : value;
      } else {
        const V best = combine(key, value);
        amount = if_tied(key, best, amount) + if_tied(value, best, one);
        key = best;
      }
    }

    V share(V grad) const { return kind == Reduce::prod ? grad * amount : grad / amount; }
  };

  // The gradient of one of a group's values, given the key and the share of the group's tally.
  template <class V>
  static V part(V value, V key, V share) {
    const V zero{}, one = zero + 1;
    if constexpr (kind == Reduce::prod) {
      // The value is divided out of the product, and any other zero makes the rest zero.
      return key == (value == 0 ? one : zero) ? share / (value == 0 ? one : value) : zero;
    } else {
      return if_tied(value, key, share);
    }
  }

 private:
  // `result` or zero. A NaN value ties, since it has made the extremum NaN.
  template <class V>
  static V if_tied(V value, V best, V result) {
    const V if_nan = value == value ? V{} : result;
    return value == best ? result : if_nan;
  }
};

// Calls `call(Reduction<kind>{})` for max, min or prod.
template <class Call>
auto with_nonlinear_reduction(Reduce kind, Call call) {
  if (kind == Reduce::max) return call(Reduction<Reduce::max>{});
  if (kind == Reduce::min) return call(Reduction<Reduce::min>{});
  return call(Reduction<Reduce::prod>{});
}

// Likewise for any reduction.
template <class Call>
auto with_reduction(Reduce kind, Call call) {
  if (kind == Reduce::sum || kind == Reduce::mean) return call(Reduction<Reduce::sum>{});
  return with_nonlinear_reduction(kind, call);
}

}  // namespace
}  // namespace speedgate

#include "simd/heads.h"

#include "simd/rows.h"

namespace speedgate {
namespace {

// Calls `call.template operator()<F, Width>()`, where Width is that of a head if it is a common
// one, so that the loops along it are unrolled, or else 0.
template <class Call>
void with_head_type(const Matrix& x, int64_t heads, Call call) {
  if (x.dtype == Dtype::float64) return call.template operator()<double, 0>();
  switch (x.columns / heads) {
    case 8:
      return call.template operator()<float, 8>();
    case 16:
      return call.template operator()<float, 16>();
    case 32:
      return call.template operator()<float, 32>();
    case 64:
      return call.template operator()<float, 64>();
    default:
      return call.template operator()<float, 0>();
  }
}

// One head of one edge.
template <class F>
struct Head {
  template <int Lanes>
  SPEEDGATE_INLINE Vector<F, Lanes> message(int64_t column) const {
    return plus_extra<Lanes>(load<Lanes>(source + column), column);
  }

  // The two nodes are added first, so that the bits are the same along the reversed edges.
  template <int Lanes>
  SPEEDGATE_INLINE Vector<F, Lanes> message_plus(const F* other, int64_t column) const {
    return plus_extra<Lanes>(load<Lanes>(source + column) + load<Lanes>(other + in_target + column),
                             column);
  }

  template <int Lanes>
  SPEEDGATE_INLINE Vector<F, Lanes> plus_extra(Vector<F, Lanes> value, int64_t column) const {
    return extra ? value + load<Lanes>(extra + in_edge + column) : value;
  }

  const F* source;
  const F* extra;
  // Where the head starts: in one row, in a matrix of targets, and in a matrix of edges.
  int64_t in_row, in_target, in_edge;
  // Its place among the scores.
  int64_t score;
  int64_t width;
};

template <class F, int Width, class Visit>
SPEEDGATE_INLINE inline void for_each_head(const Messages& messages, int64_t heads, Visit visit) {
  const Pairs pairs = messages.pairs;
  const int64_t columns = messages.x.columns, width = Width ? Width : columns / heads;
  const F* const values = static_cast<const F*>(messages.x.data);
  const int32_t* const ahead = pairs.sources + lookahead(columns * sizeof(F));
  const auto run = [&](const F* extra) SPEEDGATE_INLINE {
    for (int64_t i = 0, score = 0; i < pairs.size; ++i) {
      prefetch(values + ahead[i] * columns, columns * sizeof(F));
      const F* const row = values + pairs.sources[i] * columns;
      const int64_t target = pairs.targets[i] * columns;
      for (int64_t start = 0; start < columns; start += width, ++score) {
        visit(
            Head<F>{row + start, extra, start, target + start, i * columns + start, score, width});
      }
    }
  };
  messages.extra ? run(static_cast<const F*>(messages.extra)) : run(nullptr);
}

template <int Lanes, class F>
SPEEDGATE_INLINE inline void add_to(F* sum, Vector<F, Lanes> a, Vector<F, Lanes> b) {
  store<Lanes>(sum, multiply_add(a, b, load<Lanes>(sum)));
}

// The longest vector that is of use in a head.
template <class F, int Width>
constexpr int kHeadLanes = Width && Width < kLanes<F> ? Width : kLanes<F>;

// Adds up `term.template operator()<Lanes>(column)` over [column, end). What does not fill a vector
// is added as the total is folded to shorter ones.
template <class F, int Lanes, class Term>
SPEEDGATE_INLINE inline F sum_terms(Vector<F, Lanes> total, int64_t column, int64_t end,
                                    Term term) {
  for (; column + Lanes <= end; column += Lanes) total += term.template operator()<Lanes>(column);
  if constexpr (Lanes == 1) {
    return total;
  } else {
    if (column == end) return sum_lanes<F, Lanes>(total);
    return sum_terms<F, Lanes / 2>(fold<F, Lanes>(total), column, end, term);
  }
}

// How far along a row add_heads has come.
struct Cursor {
  int64_t head = 0;
  int64_t column = 0;
};

// Does add_heads for the next Count vectors of every row. A target's totals stay in registers.
template <class F, int Lanes, int Count, bool HasExtra>
void add_vectors(const Messages& messages, const Matrix& weights, const Matrix& out, Cursor& next) {
  const Pairs pairs = messages.pairs;
  const int64_t columns = out.columns, heads = weights.columns, width = columns / heads;
  const F* const values = static_cast<const F*>(messages.x.data);
  const int32_t* const ahead = pairs.sources + lookahead(columns * sizeof(F));

  // A head's last vector steps back over columns that are already counted, and leaves those out.
  int64_t starts[Count], head_of[Count];
  F repeated[Count];
  for (int v = 0; v < Count; ++v) {
    const int64_t end = (next.head + 1) * width;
    starts[v] = next.column + Lanes < end ? next.column : end - Lanes;
    head_of[v] = next.head;
    repeated[v] = next.column - starts[v];
    next.column = starts[v] + Lanes;
    next.head += next.column == end;
  }
  const int64_t span = (next.column - starts[0]) * sizeof(F);

  for (int64_t i = 0; i < pairs.size;) {
    const int32_t target = pairs.targets[i];
    Vector<F, Lanes> totals[Count];
    SPEEDGATE_UNROLL
    for (auto& total : totals) total = Vector<F, Lanes>{};
    for (; i < pairs.size && pairs.targets[i] == target; ++i) {
      prefetch(values + ahead[i] * columns + starts[0], span);
      const F* const row = values + pairs.sources[i] * columns;
      const F* const factors = static_cast<const F*>(weights.data) + i * heads;
      SPEEDGATE_UNROLL
      for (int v = 0; v < Count; ++v) {
        auto message = load<Lanes>(row + starts[v]);
        if (HasExtra) {
          message += load<Lanes>(static_cast<const F*>(messages.extra) + i * columns + starts[v]);
        }
        totals[v] = multiply_add(message, broadcast<Lanes>(factors[head_of[v]]), totals[v]);
      }
    }
    F* const sums = static_cast<F*>(out.data) + target * columns;
    SPEEDGATE_UNROLL
    for (int v = 0; v < Count; ++v) {
      const auto sum = load<Lanes>(sums + starts[v]);
      const auto is_new = lane_numbers<F, Lanes>() >= repeated[v];
      store<Lanes>(sums + starts[v], is_new ? sum + totals[v] : sum);
    }
  }
}

}  // namespace

template <>
void dot_heads<kIsa>(const Messages& messages, const Matrix& other, const Matrix& scores) {
  with_head_type(other, scores.columns, [&]<class F, int Width>() {
    const F* const others = static_cast<const F*>(other.data);
    F* const out = static_cast<F*>(scores.data);
    for_each_head<F, Width>(messages, scores.columns, [=](Head<F> head) SPEEDGATE_INLINE {
      out[head.score] =
          sum_terms<F, kHeadLanes<F, Width>>(Vector<F, kHeadLanes<F, Width>>{}, 0, head.width,
                                             [&]<int Lanes>(int64_t column) SPEEDGATE_INLINE {
                                               return head.template message<Lanes>(column) *
                                                      load<Lanes>(others + head.in_target + column);
                                             });
    });
  });
}

template <>
void add_heads<kIsa>(const Messages& messages, const Matrix& weights, const Matrix& out) {
  const int64_t width = out.columns / weights.columns;
  with_float_or_double(out.dtype, [&]<class F>(F) {
    with_lanes<kLanes<F>>(width, [&]<int Lanes>() {
      const int64_t vectors = (width + Lanes - 1) / Lanes * weights.columns;
      Cursor next;
      for_each_vector<8>(0, vectors, [&]<int Count>(int64_t) {
        messages.extra ? add_vectors<F, Lanes, Count, true>(messages, weights, out, next)
                       : add_vectors<F, Lanes, Count, false>(messages, weights, out, next);
      });
    });
  });
}

template <>
void gatv2_scores<kIsa>(const Gatv2& inputs, const Matrix& scores) {
  with_head_type(inputs.other, scores.columns, [&]<class F, int Width>() {
    const F* const others = static_cast<const F*>(inputs.other.data);
    const F* const vector = static_cast<const F*>(inputs.vector);
    const F slope = inputs.slope;
    F* const out = static_cast<F*>(scores.data);
    for_each_head<F, Width>(inputs.messages, scores.columns, [=](Head<F> head) SPEEDGATE_INLINE {
      out[head.score] = sum_terms<F, kHeadLanes<F, Width>>(
          Vector<F, kHeadLanes<F, Width>>{}, 0, head.width,
          [&]<int Lanes>(int64_t column) SPEEDGATE_INLINE {
            const auto sum = head.template message_plus<Lanes>(others, column);
            return (sum > 0 ? sum : sum * slope) * load<Lanes>(vector + head.in_row + column);
          });
    });
  });
}

template <>
void gatv2_gradients<kIsa>(const Gatv2& inputs, const Matrix& grad_scores, const Matrix& grad_other,
                           void* grad_vector, void* grad_extra) {
  const int64_t heads = grad_scores.columns;
  with_head_type(inputs.other, heads, [&]<class F, int Width>() {
    const F* const others = static_cast<const F*>(inputs.other.data);
    const F* const vector = static_cast<const F*>(inputs.vector);
    const F* const grads = static_cast<const F*>(grad_scores.data);
    const F slope = inputs.slope;
    F* const for_other = static_cast<F*>(grad_other.data);
    F* const for_vector = static_cast<F*>(grad_vector);
    F* const for_extra = static_cast<F*>(grad_extra);
    for_each_head<F, Width>(inputs.messages, heads, [=](Head<F> head) SPEEDGATE_INLINE {
      const F grad = grads[head.score];
      for_each_vector<kLanes<F>>(0, head.width, [&]<int Lanes>(int64_t column) SPEEDGATE_INLINE {
        const auto sum = head.template message_plus<Lanes>(others, column);
        const auto scaled = sum > 0 ? broadcast<Lanes>(grad) : broadcast<Lanes>(grad * slope);
        const auto factor = load<Lanes>(vector + head.in_row + column);
        add_to<Lanes>(for_other + head.in_target + column, scaled, factor);
        if (for_vector) add_to<Lanes>(for_vector + head.in_row + column, scaled, sum);
        if (for_extra) store<Lanes>(for_extra + head.in_edge + column, scaled * factor);
      });
    });
  });
}

}  // namespace speedgate

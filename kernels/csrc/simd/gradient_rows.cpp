// The gradients of max, min and prod. A row of the table holds a group's keys, then its shares.
#include "simd/kernels.h"
#include "simd/reduction.h"
#include "simd/rows.h"

namespace speedgate {
namespace {

// Tallies each tile of each group, and calls `use(group, tile, tallies)`.
template <class Op, class T, int Lanes, class Use>
SPEEDGATE_INLINE inline void for_each_tally(const Matrix& x, Groups groups, Use use) {
  const int64_t columns = columns_of<Lanes>(x);
  const T* values = static_cast<const T*>(x.data);
  const auto* weights = static_cast<const Wide<T>*>(groups.weights);
  const int32_t* ahead = groups.sources + lookahead(columns * sizeof(T));
  for (int64_t group = 0; group < groups.count; ++group) {
    const int64_t begin = groups.offsets[group], end = groups.offsets[group + 1];
    if (begin == end) continue;
    for_each_tile<T, Lanes, 4>(columns, [&]<int Count>(Tile<Lanes, Count> tile) SPEEDGATE_INLINE {
      typename Op::template Tally<Vector<Wide<T>, Lanes>> tallies[Count];
      for (int64_t i = begin; i < end; ++i) {
        tile.prefetch_from(values + ahead[i] * columns);
        const T* row = values + groups.sources[i] * columns;
        const Wide<T> weight = weights ? weights[i] : 1;
        SPEEDGATE_UNROLL
        for (int v = 0; v < Count; ++v) tallies[v].add(load<Lanes>(row + tile[v]) * weight);
      }
      use(group, tile, tallies);
    });
  }
}

template <class Op, class T, int Lanes>
void tally(const Matrix& x, Groups groups, const T* grad, Wide<T>* table) {
  const int64_t columns = columns_of<Lanes>(x);
  for_each_tally<Op, T, Lanes>(
      x, groups,
      [&]<class Tally, int Count>(int64_t group, Tile<Lanes, Count> tile, Tally(&tallies)[Count])
          SPEEDGATE_INLINE {
            const int64_t row = groups.first + group;
            SPEEDGATE_UNROLL
            for (int v = 0; v < Count; ++v) {
              const int64_t column = tile[v];
              const auto share = tallies[v].share(load<Lanes>(grad + row * columns + column));
              store<Lanes>(table + 2 * row * columns + column, tallies[v].key);
              store<Lanes>(table + (2 * row + 1) * columns + column, share);
            }
          });
}

template <class Op, class T, int Lanes>
void share(const Matrix& x, Groups groups, const T* grad, T* grad_x) {
  const int64_t columns = columns_of<Lanes>(x);
  const T* values = static_cast<const T*>(x.data);
  const int32_t* ahead = groups.sources + lookahead(columns * sizeof(T));
  for_each_tally<Op, T, Lanes>(
      x, groups,
      [&]<class Tally, int Count>(int64_t group, Tile<Lanes, Count> tile, Tally(&tallies)[Count])
          SPEEDGATE_INLINE {
            const T* upstream = grad + (groups.first + group) * columns;
            Vector<Wide<T>, Lanes> shares[Count];
            SPEEDGATE_UNROLL
            for (int v = 0; v < Count; ++v) {
              shares[v] = tallies[v].share(load<Lanes>(upstream + tile[v]));
            }
            for (int64_t i = groups.offsets[group], end = groups.offsets[group + 1]; i < end; ++i) {
              tile.prefetch_from(grad_x + ahead[i] * columns);
              const int64_t start = groups.sources[i] * columns;
              SPEEDGATE_UNROLL
              for (int v = 0; v < Count; ++v) {
                const auto value = load<Lanes>(values + start + tile[v]);
                store<Lanes>(grad_x + start + tile[v], Op::part(value, tallies[v].key, shares[v]));
              }
            }
          });
}

template <class Op, class T, int Lanes>
void collect(const Matrix& x, Groups reversed, const Wide<T>* table, T* grad_x) {
  const int64_t columns = columns_of<Lanes>(x);
  const T* values = static_cast<const T*>(x.data);
  const auto* weights = static_cast<const Wide<T>*>(reversed.weights);
  const int32_t* ahead = reversed.sources + lookahead(2 * columns * sizeof(Wide<T>));
  for (int64_t group = 0; group < reversed.count; ++group) {
    const int64_t begin = reversed.offsets[group], end = reversed.offsets[group + 1];
    for_each_tile<T, Lanes, 4>(columns, [&]<int Count>(Tile<Lanes, Count> tile) SPEEDGATE_INLINE {
      const int64_t start = (reversed.first + group) * columns;
      Vector<Wide<T>, Lanes> totals[Count] = {};
      for (int64_t i = begin; i < end; ++i) {
        const Wide<T>* later = table + ahead[i] * (2 * columns);
        tile.prefetch_from(later);
        tile.prefetch_from(later + columns);
        const Wide<T>* keys = table + reversed.sources[i] * (2 * columns);
        const Wide<T> weight = weights ? weights[i] : 1;
        SPEEDGATE_UNROLL
        for (int v = 0; v < Count; ++v) {
          totals[v] +=
              weight * Op::part(load<Lanes>(values + start + tile[v]) * weight,
                                load<Lanes>(keys + tile[v]), load<Lanes>(keys + columns + tile[v]));
        }
      }
      SPEEDGATE_UNROLL
      for (int v = 0; v < Count; ++v) store<Lanes>(grad_x + start + tile[v], totals[v]);
    });
  }
}

template <class Call>
void with_kernel_types(const Matrix& x, Reduce reduce, Call call) {
  with_vectors(x, [&]<class T, int Lanes>() {
    with_nonlinear_reduction(reduce,
                             [&]<class Op>(Op) { call.template operator()<Op, T, Lanes>(); });
  });
}

}  // namespace

template <>
void tally_rows<kIsa>(const Matrix& x, const Groups& groups, Reduce reduce, const Matrix& grad,
                      const Matrix& table) {
  with_kernel_types(x, reduce, [&]<class Op, class T, int Lanes>() {
    tally<Op, T, Lanes>(x, groups, static_cast<const T*>(grad.data),
                        static_cast<Wide<T>*>(table.data));
  });
}

template <>
void share_rows<kIsa>(const Matrix& x, const Groups& groups, Reduce reduce, const Matrix& grad,
                      const Matrix& grad_x) {
  with_kernel_types(x, reduce, [&]<class Op, class T, int Lanes>() {
    share<Op, T, Lanes>(x, groups, static_cast<const T*>(grad.data), static_cast<T*>(grad_x.data));
  });
}

template <>
void collect_rows<kIsa>(const Matrix& x, const Groups& reversed, Reduce reduce, const Matrix& table,
                        const Matrix& grad_x) {
  with_kernel_types(x, reduce, [&]<class Op, class T, int Lanes>() {
    collect<Op, T, Lanes>(x, reversed, static_cast<const Wide<T>*>(table.data),
                          static_cast<T*>(grad_x.data));
  });
}

}  // namespace speedgate

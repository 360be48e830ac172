// How the kernels walk along a row. See kernels.h on linkage.
#pragma once

#include "simd/vector.h"
#include "types.h"

#define SPEEDGATE_INLINE __attribute__((always_inline))
#define SPEEDGATE_UNROLL _Pragma("GCC unroll 16")

namespace speedgate {
namespace {

constexpr int kCacheLine = 64;

// The hardware cannot guess the next row, as it depends on the graph.
template <int Bytes>
SPEEDGATE_INLINE inline void prefetch(const void* start) {
  SPEEDGATE_UNROLL
  for (int byte = 0; byte < Bytes; byte += kCacheLine) {
    __builtin_prefetch(static_cast<const char*>(start) + byte);
  }
}

// A row that is not aligned may end in one more cache line.
SPEEDGATE_INLINE inline void prefetch(const void* start, int64_t bytes) {
  for (int64_t byte = 0; byte < bytes; byte += kCacheLine) {
    __builtin_prefetch(static_cast<const char*>(start) + byte);
  }
  __builtin_prefetch(static_cast<const char*>(start) + bytes - 1);
}

// How many edges ahead to prefetch: enough to cover a trip to memory, and no more than the first
// level of cache holds.
inline int64_t lookahead(int64_t row_bytes) {
  const int64_t edges = 4096 / (row_bytes ? row_bytes : 1);
  return edges > kLookahead ? kLookahead : edges < 2 ? 2 : edges;
}

// Rows that are in the cache already would only pay for the extra instructions.
inline bool is_worth_prefetching(const Matrix& x) {
  return x.rows * x.columns * x.item_bytes > 2 * second_level_cache_bytes();
}

// Count vectors of a row, which a kernel holds in registers. The last steps back over the columns
// before it instead of running past the row, so a kernel must give those the same result twice.
template <int Lanes, int Count>
struct Tile {
  // The column where vector v starts.
  SPEEDGATE_INLINE int64_t operator[](int v) const {
    return v + 1 < Count ? first + v * Lanes : last;
  }

  // Where vector v of a row is. The empty `asm` makes the compiler reach all vectors from one
  // register. Without it, GCC keeps each offset on the stack, and a load takes four instructions.
  template <class T>
  SPEEDGATE_INLINE T* in(T* row, int v) const {
    T* start = row + first;
    asm("" : "+r"(start));
    return v + 1 < Count ? start + v * Lanes : row + last;
  }

  template <class T>
  SPEEDGATE_INLINE void prefetch_from(const T* row) const {
    prefetch<Count * Lanes * sizeof(T)>(in(row, 0));
    prefetch<1>(row + last + Lanes - 1);
  }

  int64_t first;
  int64_t last;
};

// Covers a row with calls of `visit(tile)`, for tiles of at most Most vectors. Needs columns >=
// Lanes.
template <class T, int Lanes, int Most, class Visit>
SPEEDGATE_INLINE inline void for_each_tile(int64_t columns, Visit visit) {
  // Fewer lanes than the most are used only for a row of less than two such vectors.
  constexpr int kMost = Lanes == 1 ? 1 : Lanes < kLanes<T> ? 2 : Most;
  for (int64_t column = 0; column < columns;) {
    const int64_t left = (columns - column + Lanes - 1) / Lanes;
    const auto take = [&]<int Count>() SPEEDGATE_INLINE {
      // Every size for every type would double the time to compile.
      constexpr bool kIsUsed =
          Count <= kMost && (std::is_same_v<T, float> || !(Count & (Count - 1)));
      if constexpr (kIsUsed) {
        if (left < Count) return false;
        const int64_t end = column + Count * Lanes < columns ? column + Count * Lanes : columns;
        visit(Tile<Lanes, Count>{column, end - Lanes});
        column = end;
      }
      return kIsUsed;
    };
    // The largest tile that the rest of the row fills.
    [&]<int... Count>(std::integer_sequence<int, Count...>) SPEEDGATE_INLINE {
      (take.template operator()<Count>() || ...);
    }(std::integer_sequence<int, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1>{});
  }
}

// Covers [column, end) with calls of `visit.template operator()<Lanes>(column)` that never overlap:
// whole vectors first, then ever shorter ones.
template <int Lanes, bool Repeat = true, class Visit>
SPEEDGATE_INLINE inline void for_each_vector(int64_t column, int64_t end, Visit visit) {
  for (; column + Lanes <= end;) {
    visit.template operator()<Lanes>(column);
    column += Lanes;
    if (!Repeat) break;
  }
  if constexpr (Lanes > 1) {
    if (column < end) for_each_vector<Lanes / 2, false>(column, end, visit);
  }
}

// Calls `call.template operator()<T, Lanes>()` with the type and the vector length for `matrix`.
template <class Call>
void with_vectors(const Matrix& matrix, Call call) {
  with_float_type(matrix.dtype, [&]<class T>(T) {
    with_lanes<kLanes<T>>(matrix.columns,
                          [&]<int Lanes>() { call.template operator()<T, Lanes>(); });
  });
}

// One lane means one column; saying so lets the compiler drop the loops along a row.
template <int Lanes>
int64_t columns_of(const Matrix& matrix) {
  return Lanes == 1 ? 1 : matrix.columns;
}

}  // namespace
}  // namespace speedgate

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

SPEEDGATE_INLINE inline void prefetch(const void* start, int64_t bytes) {
  for (int64_t byte = 0; byte < bytes; byte += kCacheLine) {
    __builtin_prefetch(static_cast<const char*>(start) + byte);
  }
}

// How many edges ahead to prefetch: enough to cover a trip to memory, and no more than the first
// level of cache holds.
inline int64_t lookahead(int64_t row_bytes) {
  const int64_t edges = 4096 / (row_bytes ? row_bytes : 1);
  return edges > kLookahead ? kLookahead : edges < 2 ? 2 : edges;
}

// Covers a row with calls of `tile.template operator()<Count>(column)`, each for Count vectors, at
// most Most. The last steps back over finished columns instead of running past the row, so a tile
// must give the same result twice. Needs columns >= Lanes.
template <class T, int Lanes, int Most, class Tile>
SPEEDGATE_INLINE inline void for_each_tile(int64_t columns, Tile tile) {
  int64_t column = 0;
  const auto tiles_of = [&]<int Count>() SPEEDGATE_INLINE {
    // Fewer lanes than the most are used only for a row of less than two such vectors.
    if constexpr (Count <= Most && Lanes == kLanes<T>) {
      for (; column + Count * Lanes <= columns; column += Count * Lanes) {
        tile.template operator()<Count>(column);
      }
    }
  };
  tiles_of.template operator()<16>();
  tiles_of.template operator()<8>();
  tiles_of.template operator()<4>();
  tiles_of.template operator()<2>();
  for (; column < columns; column += Lanes) {
    tile.template operator()<1>(column + Lanes > columns ? columns - Lanes : column);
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

#pragma once

#include <cstdint>

namespace speedgate {
namespace {  // simd/ uses this too: see simd/kernels.h on linkage.

// Does `last(i, first(i))` for each i in [0, size), in order, but runs `first` a few items ahead.
//
// Cloud machines often forbid a load to pass an earlier store whose address is not known yet. A
// loop that stores to an address it has just loaded then runs one item at a time, unless it loads
// several addresses before it stores to any.
template <int Batch = 8, class First, class Last>
[[gnu::always_inline]] inline void in_batches(int64_t size, First first, Last last) {
  int64_t i = 0;
  for (; i + Batch <= size; i += Batch) {
    decltype(first(i)) held[Batch];
#pragma GCC unroll 8
    for (int k = 0; k < Batch; ++k) held[k] = first(i + k);
#pragma GCC unroll 8
    for (int k = 0; k < Batch; ++k) last(i + k, held[k]);
  }
  for (; i < size; ++i) last(i, first(i));
}

// Adds one to the count of each row that is listed.
inline void count_rows(const int32_t* rows, int64_t size, int32_t* counts) {
  in_batches(
      size, [=](int64_t i) { return rows[i]; }, [=](int64_t, int32_t row) { ++counts[row]; });
}

}  // namespace
}  // namespace speedgate

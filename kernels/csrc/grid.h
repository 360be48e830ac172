// How Python describes the cells of a dense tensor to the sparse conversions.
#pragma once

#include <nanobind/stl/array.h>

#include <algorithm>
#include <array>

#include "checks.h"
#include "simd/cells.h"

namespace speedgate {

// The fields of a Grid, with the span in items.
using GridShape = std::array<int64_t, 5>;

// Whether the sizes multiply to `total`, which an overflow does not fake.
template <size_t Count>
bool multiply_to(const std::array<int64_t, Count>& sizes, int64_t total) {
  int64_t product = 1;
  for (const int64_t size : sizes) {
    if (size < 0 || __builtin_mul_overflow(product, size, &product)) return false;
  }
  return product == total;
}

inline Grid cut_into_cells(const Matrix& dense, const GridShape& shape) {
  require(multiply_to(shape, item_count(dense)), "the cells must cover the dense tensor");
  const auto [batches, rows, columns, height, span] = shape;
  return {static_cast<char*>(dense.data), batches, rows, columns, height, span * dense.item_bytes};
}

// How many items of this many bytes make a task that is worth handing to a thread.
inline int64_t items_per_task(int64_t bytes) {
  return std::max<int64_t>(1, (128 << 10) / std::max<int64_t>(bytes, 1));
}

}  // namespace speedgate

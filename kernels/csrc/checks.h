// What the entry points in ops/ use to vouch for their arguments. Python has explained a caller's
// mistakes by then; these keep a mistake of our own from touching foreign memory.
#pragma once

#include <stdexcept>

#include "types.h"

namespace speedgate {

// Raises ValueError.
inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

inline bool holds_floats(const Matrix& matrix) {
  return matrix.dtype == Dtype::float32 || matrix.dtype == Dtype::float64 ||
         matrix.dtype == Dtype::bfloat16;
}

inline int64_t item_count(const Matrix& matrix) { return matrix.rows * matrix.columns; }

inline int64_t row_bytes(const Matrix& matrix) { return matrix.columns * matrix.item_bytes; }

// The matrix without its rows before `first`.
inline Matrix rows_from(Matrix matrix, int64_t first) {
  matrix.data = static_cast<char*>(matrix.data) + first * row_bytes(matrix);
  matrix.rows -= first;
  return matrix;
}

inline Matrix rows_in(const Matrix& matrix, Range range) {
  Matrix part = rows_from(matrix, range.begin);
  part.rows = range.end - range.begin;
  return part;
}

// Whether a row of one could stand in for a row of the other.
inline bool rows_alike(const Matrix& a, const Matrix& b) {
  return a.dtype == b.dtype && a.item_bytes == b.item_bytes && a.columns == b.columns;
}

}  // namespace speedgate

// Small matrices that a task makes for its own use.
#pragma once

#include <cstring>

#include "checks.h"
#include "isa.h"
#include "scratch.h"
#include "simd/heads.h"

namespace speedgate {

inline void clear_rows(const Matrix& matrix, int64_t first, int64_t count) {
  if (count) std::memset(rows_from(matrix, first).data, 0, count * row_bytes(matrix));
}

// A matrix that owns its memory, which is not initialised, and has room for softmax_rows.
struct Temporary : Matrix {
  // With the dtype of `like`.
  Temporary(const Matrix& like, int64_t rows, int64_t columns)
      : Matrix{nullptr, like.dtype, like.item_bytes, rows, columns},
        memory_(scratch<char>((rows * columns + kSoftmaxPadding) * item_bytes + kAlignment)) {
    data = memory_.get() + -reinterpret_cast<uintptr_t>(memory_.get()) % kAlignment;
  }

  static Temporary zeros(const Matrix& like, int64_t rows, int64_t columns) {
    Temporary made(like, rows, columns);
    clear_rows(made, 0, rows);
    return made;
  }

  // The listed rows of `from`. The list is as long as those of Pairs.
  static Temporary gathered(const Matrix& from, const int32_t* rows, int64_t size) {
    Temporary made(from, size, from.columns);
    SPEEDGATE_KERNEL(copy_rows)(from, {rows, nullptr, nullptr, size}, 0, made);
    return made;
  }

 private:
  static constexpr uintptr_t kAlignment = 64;

  Scratch<char> memory_;
};

}  // namespace speedgate

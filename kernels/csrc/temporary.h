// Small matrices that a task makes for its own use.
#pragma once

#include <cstring>
#include <functional>
#include <optional>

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

  static Temporary product(const Matrix& a, const Matrix& b) {
    Temporary made(b, a.rows, b.columns);
    SPEEDGATE_KERNEL(multiply_rows)(a, b, nullptr, made);
    return made;
  }

 private:
  static constexpr uintptr_t kAlignment = 64;

  Scratch<char> memory_;
};

// Replaces each item of `a` with `change(item, the same item of b)`.
template <class Change>
void update_items(const Matrix& a, const Matrix& b, Change change) {
  const auto run = [&]<class F>(F* items) {
    const F* others = static_cast<const F*>(b.data);
    for (int64_t i = 0, size = item_count(a); i < size; ++i) items[i] = change(items[i], others[i]);
  };
  a.dtype == Dtype::float64 ? run(static_cast<double*>(a.data)) : run(static_cast<float*>(a.data));
}

// A matrix, if it is wanted, to which all threads add. Each share of the work has its own copy.
class SharedSum {
 public:
  SharedSum(const std::optional<Matrix>& total, int64_t shares) : total_(total) {
    if (total) copies_.emplace(Temporary::zeros(*total, shares, item_count(*total)));
  }

  Matrix of(int64_t share) const {
    Matrix copy = *total_;
    copy.data = rows_from(*copies_, share).data;
    return copy;
  }

  void finish() const {
    if (!total_) return;
    clear_rows(*total_, 0, total_->rows);
    for (int64_t share = 0; share < copies_->rows; ++share) {
      update_items(*total_, rows_from(*copies_, share), std::plus{});
    }
  }

 private:
  std::optional<Matrix> total_;
  std::optional<Temporary> copies_;
};

}  // namespace speedgate

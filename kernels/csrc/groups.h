// Sorts an index into CSR, and reduces CSR groups on several threads.
#pragma once

#include <memory>

#include "types.h"

namespace speedgate {

// The positions of an index, grouped by the row that they name. The sort is stable, so a group is
// reduced in the same order whatever the number of threads.
class SortedIndex {
 public:
  // Both sizes are under 2^31. Throws std::out_of_range for an entry outside [0, rows).
  SortedIndex(const Index& index, int64_t rows, int threads);

  Groups groups() const { return {offsets_.get(), members_.get(), rows_}; }

 private:
  int64_t rows_;
  std::unique_ptr<int32_t[]> offsets_;
  std::unique_ptr<int32_t[]> members_;
};

// Throws std::out_of_range, naming the first entry outside [0, rows).
[[noreturn]] void reject_index(const Index& index, int64_t rows);

// Row g of `out` becomes the reduction of the rows of `src` that group g lists.
void reduce_groups(const Matrix& src, const Groups& groups, Reduce reduce, const Matrix& out,
                   int threads);

}  // namespace speedgate

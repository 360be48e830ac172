// One description of the edges along which every graph operator moves rows.
//
//                  sources    targets
//   scatter        own        listed
//   gather         listed     own
//   aggregate      listed     listed
//   segment_reduce own        compressed
//   spmm           listed     compressed
//
// The gradient of a sum moves rows along the reversed edges.
#pragma once

#include <optional>
#include <tuple>

#include "types.h"

namespace speedgate {

// Rows and edges are counted in 32 bits, with room to look ahead.
constexpr int64_t kMaxRows = INT32_MAX - 1024;

// One end of every edge.
struct Ends {
  enum class Kind {
    own,         // Edge i has row i.
    listed,      // Edge i has row index[i].
    compressed,  // Row r has the edges from index[r] up to index[r + 1].
  };

  // Both throw std::out_of_range for an entry that is not valid.

  // Writes the rows of the edges in `range`.
  void read(Range range, int32_t* out) const;
  // Writes the offsets of the rows in `range`, and the one after.
  void read_offsets(Range range, int32_t* out) const;

  // Unchecked. Rows past the end of the offsets have no edges.
  int64_t offset(int64_t row) const {
    const int64_t i = row < index.size ? row : index.size - 1;
    return index.is_int64 ? static_cast<const int64_t*>(index.data)[i]
                          : static_cast<const int32_t*>(index.data)[i];
  }

  // The first row, up to `rows`, of which `is_before` is false.
  template <class Predicate>
  int64_t first_row_after(Predicate is_before) const {
    int64_t low = 0;
    for (int64_t high = rows; low < high;) {
      const int64_t middle = (low + high) / 2;
      is_before(middle) ? low = middle + 1 : high = middle;
    }
    return low;
  }

  Kind kind;
  int64_t rows;
  int64_t edges;
  Index index;
};

// What each edge's row is multiplied by, in the type that kernels compute with.
struct Weights {
  explicit operator bool() const { return values || source_factors; }

  // The weights of the edges in `range`, given their sources: where they lie, or else in `buffer`.
  const void* read(Range range, const int32_t* sources, void* buffer) const;

  bool is_double;
  // Edge i has the value at `positions[i]`; or these are null.
  const void* values;
  Ends positions;
  // If not null, a further factor for the edges from each row.
  const void* source_factors = nullptr;
};

// As Python gives them: sources, targets, whether the targets are offsets, and the weights' order.
using EdgeTensors =
    std::tuple<std::optional<Index>, std::optional<Index>, bool, std::optional<Index>>;

struct Edges {
  // Edges from the rows of `from` to those of `to`. Checks every size, and the offsets.
  static Edges between(const Matrix& from, const Matrix& to, const EdgeTensors& tensors,
                       const std::optional<Matrix>& weights);

  Edges reversed() const { return {targets, sources, range, weights}; }

  int64_t size() const { return range.end - range.begin; }

  Ends sources;
  Ends targets;
  // Offsets may leave out the first and last rows of `own` sources; otherwise this starts at 0.
  Range range;
  Weights weights;
};

}  // namespace speedgate

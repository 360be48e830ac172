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

#include "scratch.h"
#include "types.h"

namespace speedgate {

// One end of every edge.
struct Ends {
  enum class Kind {
    own,         // Edge i has row i.
    listed,      // Edge i has row index[i].
    compressed,  // Row r has the edges from offsets[r] up to offsets[r + 1].
  };

  // Throws std::out_of_range unless the offsets rise from 0 or more to `edges` or less. Rows past
  // the end of the offsets have no edges.
  static Ends compressed(const Index& offsets, int64_t rows, int64_t edges);

  // Writes the rows of the edges in `range`. Throws std::out_of_range for one that does not exist.
  void read(Range range, int32_t* out) const;

  Kind kind;
  int64_t rows;
  Index index = {};
  Scratch<int32_t> offsets = {};
};

// What each edge's row is multiplied by, in the type that kernels compute with.
struct Weights {
  explicit operator bool() const { return values || source_factors; }

  // Writes the weights of the edges in `range`, given their sources.
  void read(Range range, const int32_t* sources, void* out) const;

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

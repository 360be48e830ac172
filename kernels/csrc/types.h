// Plain data that crosses from Python to the kernels. Nothing here has code of its own, so the
// objects built for each instruction set can share it.
#pragma once

#include <cstdint>

namespace speedgate {

// Values of another type can be copied, and nothing else.
enum class Dtype { float32, float64, bfloat16, int32, int64, other };

enum class Reduce { sum, mean, max, min, prod };

// A borrowed, contiguous tensor: its first dimension gives the rows, and the rest the columns.
struct Matrix {
  void* data;
  Dtype dtype;
  int item_bytes;
  int64_t rows;
  int64_t columns;
};

// A borrowed, contiguous list of row numbers, not yet checked against any bound.
struct Index {
  const void* data;
  int64_t size;
  bool is_int64;
};

// Half-open.
struct Range {
  int64_t begin;
  int64_t end;
};

// How many edges ahead a kernel may read, in order to prefetch.
constexpr int kLookahead = 64;

// A row with more edges than this is summed in float64.
constexpr int64_t kLongRow = 1 << 16;

// Some edges, checked: edge i runs from row sources[i] to row targets[i]. Both lists go on for
// kLookahead more entries, which are fit only to be prefetched.
struct Pairs {
  const int32_t* sources;
  const int32_t* targets;
  // One for each edge, in the type that the kernel computes with; or null.
  const void* weights;
  int64_t size;
};

// The edges into some consecutive rows, checked: row first + g has those from offsets[g] up to
// offsets[g + 1]. Sources and weights are as in Pairs.
struct Groups {
  int64_t first;
  int64_t count;
  // How many edges the rows before these have.
  int64_t first_edge;
  const int32_t* offsets;
  const int32_t* sources;
  const void* weights;
};

// A reduction, and what it gives a row that no edge reaches.
struct Reducer {
  Reduce kind;
  double empty;
};

}  // namespace speedgate

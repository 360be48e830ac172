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

// How many entries ahead a kernel may read, in order to prefetch.
constexpr int kLookahead = 16;

// Borrowed CSR: group g holds members[offsets[g]] up to members[offsets[g + 1]]. Every member is a
// valid row of the source, and kLookahead more of them follow the last group.
struct Groups {
  const int32_t* offsets;
  const int32_t* members;
  int64_t count;
};

}  // namespace speedgate

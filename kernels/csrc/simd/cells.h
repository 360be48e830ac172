// The vectorised loops of the conversions between dense and compressed sparse layouts. The rules of
// kernels.h apply.
#pragma once

#include "simd/kernels.h"

namespace speedgate {

// A borrowed stack of dense matrices, cut into cells. A cell is what one sparse entry stands for:
// `height` rows, each of `span` bytes. `rows` and `columns` count the cells of one matrix.
struct Grid {
  char* data;
  int64_t batches;
  int64_t rows;
  int64_t columns;
  int64_t height;
  int64_t span;
};

// Where one cell starts, in bytes, in the dense tensor and among the sparse tensor's values.
struct Place {
  int64_t dense;
  int64_t value;
};

// Writes `words` of a bitmap that gives each row of cells whole words, and each cell a bit: whether
// any 8 bytes of the cell have a bit in common with `mask`. The mask repeats with every number.
template <Isa>
void mark_cells(const Grid& grid, uint64_t mask, Range words, uint64_t* bitmap);

// Transposes the 64 columns that one word of each row covers, in a bitmap of this many rows and
// columns. Both bitmaps give each of their rows whole words.
template <Isa>
void transpose_bits(const uint64_t* from, int64_t rows, int64_t columns, int64_t word,
                    uint64_t* to);

// Counts the bits that are set in each of `rows`, which are `words` long.
template <Isa>
void count_bits(const uint64_t* bitmap, int64_t words, Range rows, int64_t* counts);

// Adds each value to its cell, in order. Not for Dtype::other.
template <Isa>
void add_cells(const Grid& grid, const Matrix& values, const Place* places, int64_t count);

}  // namespace speedgate

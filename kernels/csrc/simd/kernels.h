// The entry points of simd/, whose sources are compiled once per instruction set.
//
// The linker keeps one copy of each inline function, and might hand the AVX-512 copy to a CPU that
// lacks it. So those sources define nothing with external linkage but their own specialisation of
// these templates, and call no inline function of the standard library.
#pragma once

#include "types.h"

namespace speedgate {

// The baseline is SSE2 on x86-64 and NEON on Arm.
enum class Isa { baseline, avx2, avx512 };

// Of one core, or a usual size if the system does not say. isa.cpp defines it.
int64_t second_level_cache_bytes();

// Copies the entries in `range` to `out`. Returns false if one is outside [0, rows).
template <Isa>
bool narrow_index(const Index& index, Range range, int64_t rows, int32_t* out);

// Row i of `out`, from `first` on, becomes row sources[i] of `x`, whatever their type.
template <Isa>
void copy_rows(const Matrix& x, const Pairs& pairs, int64_t first, const Matrix& out);

// The reverse: row places[i] of `out` becomes row i of `x`. The list is as long as those of Pairs.
template <Isa>
void place_rows(const Matrix& x, const int32_t* places, const Matrix& out);

// Each of the groups' rows of `out` becomes the reduction of its sources' rows of `x`.
template <Isa>
void reduce_rows(const Matrix& x, const Groups& groups, Reducer reducer, const Matrix& out);

// The three steps of reducing unsorted edges, with the totals kept in `out`: not for bfloat16.
// `counts` has an entry for each row of `out`; for a sum or a product it is null.
template <Isa>
void start_rows(Reduce reduce, int32_t* counts, const Matrix& out);
template <Isa>
void accumulate_rows(const Matrix& x, const Pairs& pairs, Reduce reduce, int32_t* counts,
                     const Matrix& out);
template <Isa>
void finish_rows(Reducer reducer, const int32_t* counts, const Matrix& out);

// The gradients of max, min and prod take two steps. The first writes, for each group, the `table`
// row from which any one edge's part follows: see Reduction::part. The second takes the groups of
// the reversed edges, and adds those parts up.
template <Isa>
void tally_rows(const Matrix& x, const Groups& groups, Reduce reduce, const Matrix& grad,
                const Matrix& table);
template <Isa>
void collect_rows(const Matrix& x, const Groups& reversed, Reduce reduce, const Matrix& table,
                  const Matrix& grad_x);

// Both steps at once, when each row of `x` is the source of one edge.
template <Isa>
void share_rows(const Matrix& x, const Groups& groups, Reduce reduce, const Matrix& grad,
                const Matrix& grad_x);

// out[i] becomes the dot product of row sources[i] of `x` with row targets[i] of `other`. For max,
// min and prod, `other` is the table, and the second factor is the edge's part. `out` has the type
// that the kernel computes with. `in_order` is a hint that the targets rise.
template <Isa>
void dot_rows(const Matrix& x, const Pairs& pairs, bool in_order, Reduce reduce,
              const Matrix& other, void* out);

// The matrix products are for float32 or float64, and for operands that fit in the cache. They are
// fastest when each call takes the rows of `a` that follow those of the last.

// `out` becomes a @ b, plus the row `bias` if that is not null.
template <Isa>
void multiply_rows(const Matrix& a, const Matrix& b, const void* bias, const Matrix& out);

// Adds a @ b to `out`.
template <Isa>
void add_product(const Matrix& a, const Matrix& b, const Matrix& out);

// Adds a.T @ b to `out`.
template <Isa>
void add_transposed_product(const Matrix& a, const Matrix& b, const Matrix& out);

}  // namespace speedgate

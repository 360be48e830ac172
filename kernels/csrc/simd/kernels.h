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

// Writes the rows of `out` in `range`, each the reduction of its group of rows of `src`.
template <Isa>
void reduce_rows(const Matrix& src, const Groups& groups, Range range, Reduce reduce,
                 const Matrix& out);

// Writes all of `out` without sorting, by combining row i of `src` into row index[i]. Not for
// bfloat16, nor for rows of no columns. Mean, max and min need `counts`: a zero for each row of
// `out`. Returns false on meeting an entry that is out of range.
template <Isa>
bool accumulate_rows(const Matrix& src, const Index& index, Reduce reduce, int32_t* counts,
                     const Matrix& out);

}  // namespace speedgate

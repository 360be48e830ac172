// The loops of simd/ that treat each item alone. See kernels.h on linkage.
#pragma once

#include "simd/kernels.h"

namespace speedgate {

// A loop's count is a multiple of this, so no item meets a scalar tail that rounds differently.
constexpr int kBlockItems = 64;

// Writes `count` items of `out`, which overlaps neither operand.
using PointwiseLoop = void (*)(const void* a, const void* b, void* out, int64_t count,
                               double alpha);

// With b as the upstream gradient: elu(a), and its gradient where a is elu's input or its result.
enum class Elu { forward, backward, backward_from_result };

enum class Relation { eq, ne, lt, le, gt, ge };

// For the three float types.
template <Isa>
PointwiseLoop elu_loop(Elu form, Dtype dtype);

// For floats and integers, and not for gt or ge. The loop writes bytes.
template <Isa>
PointwiseLoop compare_loop(Relation relation, Dtype dtype);

// Whether the magnitude of every float in `range` is less than `limit`. A NaN's is not.
template <Isa>
bool all_below(const Matrix& values, Range range, float limit);

}  // namespace speedgate

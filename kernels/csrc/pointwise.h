// Runs a pointwise loop over whole tensors: on threads, at any strides, and to the last item.
#pragma once

#include <utility>
#include <vector>

#include "simd/pointwise.h"

namespace speedgate {

// The size and stride of each dimension of an operand, in the result's order, innermost first.
// Without any, the operand lies just as the result does, or is a single item.
using Walk = std::vector<std::pair<int64_t, int64_t>>;

// `values` holds every item that the walk reaches.
struct Operand {
  const Matrix& values;
  const Walk& walk;
};

// The operands have items of 2, 4 or 8 bytes.
void run_pointwise(PointwiseLoop loop, Operand a, Operand b, double alpha, const Matrix& out,
                   int threads);

// How many of `size` items a thread should take at a time.
int64_t pointwise_grain(int64_t size, int threads);

}  // namespace speedgate

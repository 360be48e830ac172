#pragma once

#include "edges.h"

namespace speedgate {

// Each row of `out` that the edges cover becomes the reduction of the weighted rows of `x` that
// reach it, taken in the order of the edges.
void propagate(const Matrix& x, const Edges& edges, Reducer reducer, const Matrix& out,
               int threads);

}  // namespace speedgate

#pragma once

#include "edges.h"

namespace speedgate {

// The same edges with compressed targets. The sort is stable, so a row is reduced in the same order
// whatever the number of threads. Weights keep their places, so with values they need
// `with_positions`.
Edges sort_by_target(const Edges& edges, bool with_positions, int threads);

}  // namespace speedgate

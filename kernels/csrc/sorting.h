#pragma once

#include <functional>

#include "edges.h"

namespace speedgate {

// Sorts edges with listed targets, and calls `visit` for about `tasks` ranges of rows. The sort is
// stable, so a row is reduced in the same order whatever the number of threads.
void for_each_sorted_group(const Edges& edges, int64_t tasks, int threads,
                           const std::function<void(const Groups&)>& visit);

}  // namespace speedgate

// Hands edges to the kernels a stretch at a time, on several threads.
//
// Each stretch is checked as it is copied, into 32 bits, to a buffer that stays in cache. So the
// kernels serve every kind of Ends with one loop, and never read a number that a caller could
// change after the check.
#pragma once

#include <functional>

#include "edges.h"
#include "scratch.h"

namespace speedgate {

// Room for the ends and weights of up to `capacity` edges.
class EdgeBuffer {
 public:
  explicit EdgeBuffer(int64_t capacity);

  // Leaves the targets unread if they are not wanted.
  Pairs read(const Edges& edges, Range range, bool with_targets);

 private:
  Scratch<int32_t> memory_;
  int32_t* sources_;
  int32_t* targets_;
  void* weights_;
};

// In both, `row_bytes` is what an edge costs, and decides whether threads are worth their start.

// Calls `visit(pairs, range)` for stretches of the edges.
void for_each_stretch(const Edges& edges, bool with_targets, int64_t row_bytes, int threads,
                      const std::function<void(const Pairs&, Range)>& visit);

// Calls `visit(groups)` so that each target row is in one call. Sorts listed targets first.
void for_each_group(const Edges& edges, int64_t row_bytes, int threads,
                    const std::function<void(const Groups&)>& visit);

}  // namespace speedgate

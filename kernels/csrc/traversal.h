// Hands edges to the kernels a stretch at a time, on several threads.
//
// Each stretch is checked as it is copied, into 32 bits, to a buffer that stays in cache. So the
// kernels serve every kind of Ends with one loop, and never read a number that a caller could
// change after the check.
#pragma once

#include <array>
#include <functional>
#include <numeric>

#include "edges.h"
#include "scratch.h"

namespace speedgate {

// 0, 1, 2 and so on: the list for up to kMostCounted edges that each have a row of their own.
constexpr int64_t kMostCounted = 2048;
inline constexpr auto kCounting = [] {
  std::array<int32_t, kMostCounted + kLookahead> numbers;
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}();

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

// Cuts the rows of compressed targets into `parts` ranges of about equal work, and visits one.
void visit_part(const Edges& edges, int64_t part, int64_t parts,
                const std::function<void(const Groups&)>& visit);

}  // namespace speedgate

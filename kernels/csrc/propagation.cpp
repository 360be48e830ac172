#include "propagation.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "checks.h"
#include "huge_pages.h"
#include "isa.h"
#include "traversal.h"

namespace speedgate {
namespace {

constexpr int64_t kStretch = 2048;

constexpr auto kCounting = [] {
  std::array<int32_t, kStretch + kLookahead> numbers;
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}();

// Combines each edge straight into `out`, on one thread.
void accumulate(const Matrix& x, const Edges& edges, Reducer reducer, const Matrix& out) {
  const bool needs_counts = reducer.kind != Reduce::sum && reducer.kind != Reduce::prod;
  const auto counts = needs_counts ? scratch<int32_t>(out.rows) : nullptr;
  SPEEDGATE_KERNEL(start_rows)(reducer.kind, counts.get(), out);
  // Rows of their own need no list: each stretch counts them afresh, in its part of `x`.
  const bool are_own = edges.sources.kind == Ends::Kind::own && !edges.weights;
  const Edges read = are_own ? edges.reversed() : edges;
  EdgeBuffer buffer(kStretch);
  for (int64_t begin = 0; begin < edges.size(); begin += kStretch) {
    Pairs pairs = buffer.read(read, {begin, std::min(begin + kStretch, edges.size())}, !are_own);
    Matrix part = x;
    if (are_own) {
      pairs = {kCounting.data(), pairs.sources, nullptr, pairs.size};
      part.data = static_cast<char*>(x.data) + begin * row_bytes(x);
    }
    SPEEDGATE_KERNEL(accumulate_rows)(part, pairs, reducer.kind, counts.get(), out);
  }
  if (needs_counts) SPEEDGATE_KERNEL(finish_rows)(reducer, counts.get(), out);
}

// Sorting is repaid by threads, and by not reading the output. Both ways combine a row's edges in
// the same order, so they give the same bits.
bool needs_sorting(const Matrix& x, const Edges& edges, const Matrix& out, int threads) {
  // Without it the totals are kept in the output, so that must be precise enough.
  if (x.dtype == Dtype::bfloat16) return true;
  const int64_t cores = std::min(threads, 8);
  const bool is_out_of_cache = out.rows * row_bytes(out) * cores >= 8 << 20;
  const bool is_wide = row_bytes(x) * cores >= 256 && edges.size() * row_bytes(x) >= 3 << 19;
  return is_wide || (is_out_of_cache && edges.size() >= out.rows);
}

}  // namespace

void propagate(const Matrix& x, const Edges& edges, Reducer reducer, const Matrix& out,
               int threads) {
  require(rows_alike(x, out), "the input and the output differ in type or width");
  prefer_huge_pages(out);
  if (x.columns == 0) {
    // There is nothing to compute, but a bad index is still an error.
    return for_each_stretch(edges, true, 0, threads, [](const Pairs&, Range) {});
  }
  if (edges.targets.kind == Ends::Kind::own && !edges.weights) {
    return for_each_stretch(edges, false, row_bytes(x), threads,
                            [&](const Pairs& pairs, Range range) {
                              SPEEDGATE_KERNEL(copy_rows)(x, pairs, range.begin, out);
                            });
  }
  require(holds_floats(x), "there is no kernel for this type");
  if (edges.targets.kind == Ends::Kind::listed && !needs_sorting(x, edges, out, threads)) {
    return accumulate(x, edges, reducer, out);
  }
  for_each_group(edges, row_bytes(x), threads, [&](const Groups& groups) {
    SPEEDGATE_KERNEL(reduce_rows)(x, groups, reducer, out);
  });
}

}  // namespace speedgate

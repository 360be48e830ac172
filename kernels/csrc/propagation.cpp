#include "propagation.h"

#include <algorithm>
#include <vector>

#include "checks.h"
#include "huge_pages.h"
#include "isa.h"
#include "parallel.h"
#include "traversal.h"

namespace speedgate {
namespace {

constexpr int64_t kStretch = 2048;

// Splits the rows so that each part gets about as many edges, judging by a sample of them.
std::vector<int32_t> split_rows(const Edges& edges, int64_t parts) {
  std::vector<int32_t> bounds(parts + 1, edges.targets.rows);
  bounds[0] = 0;
  if (parts == 1) return bounds;
  constexpr int64_t kSamples = 256;
  int32_t sample[kSamples];
  for (int64_t i = 0; i < kSamples; ++i) {
    const int64_t edge = edges.size() * i / kSamples;
    edges.targets.read({edge, edge + 1}, sample + i);
  }
  for (int64_t part = 1; part < parts; ++part) {
    std::nth_element(sample, sample + kSamples * part / parts, sample + kSamples);
    bounds[part] = sample[kSamples * part / parts];
  }
  return bounds;
}

// Each owner reads all the edges, and combines those that end in its own rows straight into `out`.
void accumulate(const Matrix& x, const Edges& edges, Reducer reducer, const Matrix& out,
                int64_t owners, int threads) {
  const bool needs_counts = reducer.kind != Reduce::sum && reducer.kind != Reduce::prod;
  const auto counts = needs_counts ? scratch<int32_t>(out.rows) : nullptr;
  const auto bounds = split_rows(edges, owners);
  parallel_for(owners, threads, [&](int64_t owner) {
    const Range rows{bounds[owner], bounds[owner + 1]};
    SPEEDGATE_KERNEL(start_rows)(rows, reducer.kind, counts.get(), out);
    EdgeBuffer buffer(kStretch);
    for (int64_t begin = 0; begin < edges.size(); begin += kStretch) {
      Pairs pairs = buffer.read(edges, {begin, std::min(begin + kStretch, edges.size())}, true);
      if (owners > 1) pairs = buffer.keep(pairs, rows, edges.weights.is_double);
      SPEEDGATE_KERNEL(accumulate_rows)(x, pairs, reducer.kind, counts.get(), out);
    }
    if (needs_counts) SPEEDGATE_KERNEL(finish_rows)(rows, reducer, counts.get(), out);
  });
}

// How many threads should accumulate unsorted edges, or 0 if sorting them is quicker. Every choice
// combines a row's edges in the same order, and so gives the same bits.
int64_t choose_owners(const Matrix& x, const Edges& edges, int threads) {
  // The totals are kept in the output, so that must be precise enough.
  if (x.dtype == Dtype::bfloat16) return 0;
  return row_bytes(x) * std::min(threads, 8) >= 256 && edges.size() * row_bytes(x) >= 2 << 20 ? 0
                                                                                              : 1;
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
  if (edges.targets.kind == Ends::Kind::listed) {
    const int64_t owners = choose_owners(x, edges, threads);
    if (owners) return accumulate(x, edges, reducer, out, owners, threads);
  }
  for_each_group(edges, row_bytes(x), threads, [&](const Groups& groups) {
    SPEEDGATE_KERNEL(reduce_rows)(x, groups, reducer, out);
  });
}

}  // namespace speedgate

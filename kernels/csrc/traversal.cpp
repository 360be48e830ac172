#include "traversal.h"

#include <algorithm>
#include <numeric>

#include "parallel.h"
#include "sorting.h"

namespace speedgate {
namespace {

// A task must repay handing it to another thread, and its buffer should stay in cache. A small job
// has one task for each thread, so that each keeps the same rows in its cache from call to call.
int64_t task_count(int64_t edges, int64_t row_bytes, int threads) {
  const int64_t bytes = edges * (row_bytes + 16);
  const int64_t each = 1 + std::max(edges / 8192, bytes / (4 << 20)) / threads;
  return std::clamp<int64_t>(std::min(bytes / (128 << 10), edges), 1, each * threads);
}

}  // namespace

EdgeBuffer::EdgeBuffer(int64_t capacity)
    : memory_(scratch<int32_t>(4 * capacity + 2 * kLookahead)) {
  weights_ = memory_.get();
  sources_ = memory_.get() + 2 * capacity;
  targets_ = sources_ + capacity + kLookahead;
}

Pairs EdgeBuffer::read(const Edges& edges, Range range, bool with_targets) {
  edges.sources.read(range, sources_);
  if (with_targets) edges.targets.read(range, targets_);
  const int64_t size = range.end - range.begin;
  std::fill_n(sources_ + size, kLookahead, 0);
  std::fill_n(targets_ + size, kLookahead, 0);
  return {sources_, targets_,
          edges.weights ? edges.weights.read(range, sources_, weights_) : nullptr, size};
}

void for_each_stretch(const Edges& edges, bool with_targets, int64_t row_bytes, int threads,
                      const std::function<void(const Pairs&, Range)>& visit) {
  const int64_t size = edges.size(), first = edges.range.begin;
  const int64_t tasks = task_count(size, row_bytes, threads);
  parallel_for(tasks, threads, [&](int64_t task) {
    const Range range{first + size * task / tasks, first + size * (task + 1) / tasks};
    EdgeBuffer buffer(range.end - range.begin);
    visit(buffer.read(edges, range, with_targets), range);
  });
}

void for_each_group(const Edges& edges, int64_t row_bytes, int threads,
                    const std::function<void(const Groups&)>& visit) {
  if (edges.targets.kind == Ends::Kind::own) {
    return for_each_stretch(edges, false, row_bytes, threads, [&](const Pairs& pairs, Range range) {
      const auto offsets = scratch<int32_t>(pairs.size + 1);
      std::iota(offsets.get(), offsets.get() + pairs.size + 1, 0);
      visit({range.begin, pairs.size, range.begin, offsets.get(), pairs.sources, pairs.weights});
    });
  }
  const int64_t tasks = task_count(edges.size() + edges.targets.rows, row_bytes, threads);
  if (edges.targets.kind == Ends::Kind::listed) {
    // Buckets have equal numbers of rows, not of edges, so spare ones have to even the work out.
    return for_each_sorted_group(edges, tasks > 1 ? 4 * tasks : 1, threads, visit);
  }
  parallel_for(tasks, threads, [&](int64_t task) { visit_part(edges, task, tasks, visit); });
}

void visit_part(const Edges& edges, int64_t part, int64_t parts,
                const std::function<void(const Groups&)>& visit) {
  // Each edge read and each row written counts as one: equal numbers of rows would leave one thread
  // with a power-law graph's hubs.
  const auto first_row = [&](int64_t i) {
    const int64_t start = edges.range.begin + (edges.size() + edges.targets.rows) * i / parts;
    return edges.targets.first_row_after(
        [&](int64_t row) { return edges.targets.offset(row) < start - row; });
  };
  const int64_t first = first_row(part), count = std::max<int64_t>(first_row(part + 1) - first, 0);
  const auto memory = scratch<int32_t>(count + 1);
  int32_t* const offsets = memory.get();
  edges.targets.read_offsets({first, first + count}, offsets);
  const Range range{offsets[0], offsets[count]};
  for (int64_t i = 0; i <= count; ++i) offsets[i] -= range.begin;
  EdgeBuffer buffer(range.end - range.begin);
  const Pairs pairs = buffer.read(edges, range, false);
  visit({first, count, range.begin, offsets, pairs.sources, pairs.weights});
}

}  // namespace speedgate

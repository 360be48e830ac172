#include "traversal.h"

#include <algorithm>
#include <numeric>

#include "parallel.h"
#include "sorting.h"

namespace speedgate {
namespace {

// A task must repay handing it to another thread, and its buffer should stay in cache.
int64_t task_count(int64_t edges, int64_t row_bytes, int threads) {
  const int64_t worthwhile = edges / std::max<int64_t>((128 << 10) / (row_bytes + 24), 4);
  const int64_t tasks = std::min(worthwhile, edges / 8192 + 4 * threads);
  return tasks > threads ? tasks - tasks % threads : std::max<int64_t>(tasks, 1);
}

// The first row that starts at or after `work`, where each edge read and each row written counts as
// one. Equal numbers of rows would leave one thread with a power-law graph's hubs.
int64_t row_at(const int32_t* offsets, int64_t rows, int64_t work) {
  const auto is_before = [&](const int32_t& offset) {
    return offset - offsets[0] + (&offset - offsets) < work;
  };
  return std::partition_point(offsets, offsets + rows, is_before) - offsets;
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
  if (edges.weights) edges.weights.read(range, sources_, weights_);
  const int64_t size = range.end - range.begin;
  std::fill_n(sources_ + size, kLookahead, 0);
  std::fill_n(targets_ + size, kLookahead, 0);
  return {sources_, targets_, edges.weights ? weights_ : nullptr, size};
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
  const int64_t rows = edges.targets.rows, work = edges.size() + rows;
  const int64_t tasks = task_count(work, row_bytes, threads);
  if (edges.targets.kind == Ends::Kind::listed) {
    return for_each_sorted_group(edges, tasks, threads, visit);
  }
  const int32_t* offsets = edges.targets.offsets.get();
  parallel_for(tasks, threads, [&](int64_t task) {
    const int64_t first = row_at(offsets, rows, work * task / tasks);
    const int64_t count = row_at(offsets, rows, work * (task + 1) / tasks) - first;
    const Range range{offsets[first], offsets[first + count]};
    EdgeBuffer buffer(range.end - range.begin);
    const Pairs pairs = buffer.read(edges, range, false);
    const auto local = scratch<int32_t>(count + 1);
    std::transform(offsets + first, offsets + first + count + 1, local.get(),
                   [start = offsets[first]](int32_t offset) { return offset - start; });
    visit({first, count, range.begin, local.get(), pairs.sources, pairs.weights});
  });
}

}  // namespace speedgate

#include "traversal.h"

#include <algorithm>
#include <numeric>

#include "parallel.h"
#include "sorting.h"

namespace speedgate {
namespace {

// A task of this size repays handing it to another thread, and its buffer stays in cache.
int64_t edges_per_task(int64_t row_bytes) {
  return std::clamp<int64_t>((512 << 10) / (row_bytes + 32), 16, 8192);
}

// The first row that starts at or after `work`, where each edge read and each row written counts as
// one. Equal numbers of rows would leave one thread with a power-law graph's hubs.
int64_t row_at(const int32_t* offsets, int64_t rows, int64_t work) {
  const auto is_before = [&](const int32_t& offset) {
    return offset - offsets[0] + (&offset - offsets) < work;
  };
  return std::partition_point(offsets, offsets + rows, is_before) - offsets;
}

// Moves every edge, and counts only those that are kept: a branch would be hard to predict.
template <class Weight>
int64_t compact(int32_t* sources, int32_t* targets, Weight* weights, int64_t size, Range rows) {
  const uint32_t first = rows.begin, count = rows.end - rows.begin;
  int64_t kept = 0;
  for (int64_t i = 0; i < size; ++i) {
    const int32_t target = targets[i];
    targets[kept] = target;
    sources[kept] = sources[i];
    if constexpr (!std::is_void_v<Weight>) weights[kept] = weights[i];
    kept += target - first < count;
  }
  return kept;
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
  return padded(range.end - range.begin, static_cast<bool>(edges.weights));
}

Pairs EdgeBuffer::keep(const Pairs& pairs, Range rows, bool is_double) {
  const auto run = [&](auto* weights) {
    return padded(compact(sources_, targets_, weights, pairs.size, rows), pairs.weights);
  };
  if (!pairs.weights) return run(weights_);
  return is_double ? run(static_cast<double*>(weights_)) : run(static_cast<float*>(weights_));
}

Pairs EdgeBuffer::padded(int64_t size, bool with_weights) {
  std::fill_n(sources_ + size, kLookahead, 0);
  std::fill_n(targets_ + size, kLookahead, 0);
  return {sources_, targets_, with_weights ? weights_ : nullptr, size};
}

void for_each_stretch(const Edges& edges, bool with_targets, int64_t row_bytes, int threads,
                      const std::function<void(const Pairs&, Range)>& visit) {
  const int64_t size = edges.size(), first = edges.range.begin;
  const int64_t tasks = std::max<int64_t>(size / edges_per_task(row_bytes), 1);
  parallel_for(tasks, threads, [&](int64_t task) {
    const Range range{first + size * task / tasks, first + size * (task + 1) / tasks};
    EdgeBuffer buffer(range.end - range.begin);
    visit(buffer.read(edges, range, with_targets), range);
  });
}

void for_each_group(const Edges& edges, int64_t row_bytes, int threads,
                    const std::function<void(const Groups&)>& visit) {
  if (edges.targets.kind == Ends::Kind::listed) {
    const bool with_positions = edges.weights.values;
    return for_each_group(sort_by_target(edges, with_positions, threads), row_bytes, threads,
                          visit);
  }
  if (edges.targets.kind == Ends::Kind::own) {
    return for_each_stretch(edges, false, row_bytes, threads, [&](const Pairs& pairs, Range range) {
      const auto offsets = scratch<int32_t>(pairs.size + 1);
      std::iota(offsets.get(), offsets.get() + pairs.size + 1, 0);
      visit({range.begin, pairs.size, offsets.get(), pairs.sources, pairs.weights});
    });
  }
  const int32_t* offsets = edges.targets.numbers.get();
  const int64_t rows = edges.targets.rows, work = edges.size() + rows;
  const int64_t tasks = std::max<int64_t>(work / edges_per_task(row_bytes), 1);
  parallel_for(tasks, threads, [&](int64_t task) {
    const int64_t first = row_at(offsets, rows, work * task / tasks);
    const int64_t count = row_at(offsets, rows, work * (task + 1) / tasks) - first;
    const Range range{offsets[first], offsets[first + count]};
    EdgeBuffer buffer(range.end - range.begin);
    const Pairs pairs = buffer.read(edges, range, false);
    const auto local = scratch<int32_t>(count + 1);
    std::transform(offsets + first, offsets + first + count + 1, local.get(),
                   [start = offsets[first]](int32_t offset) { return offset - start; });
    visit({first, count, local.get(), pairs.sources, pairs.weights});
  });
}

}  // namespace speedgate

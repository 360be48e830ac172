// A counting sort. Each slice of the edges has its own counters, so slices run side by side.
#include "sorting.h"

#include <algorithm>
#include <utility>

#include "parallel.h"

namespace speedgate {
namespace {

// Fewer edges than this do not repay handing them to another thread.
constexpr int64_t kEdgesPerSlice = 16 << 10;
constexpr int64_t kStretch = 2048;
constexpr int kStoresAhead = 16;

template <class Visit>
void for_each_stretch(Range range, Visit visit) {
  for (int64_t begin = range.begin; begin < range.end; begin += kStretch) {
    visit(Range{begin, std::min(begin + kStretch, range.end)});
  }
}

Ends listing(const Scratch<int32_t>& numbers, int64_t size, int64_t rows) {
  return {Ends::Kind::listed, rows, {numbers.get(), size, false}, numbers};
}

}  // namespace

Edges sort_by_target(const Edges& edges, bool with_positions, int threads) {
  const int64_t size = edges.size(), rows = edges.targets.rows;
  // The cap by size / rows keeps the counters from outgrowing the edges themselves.
  const int64_t slices =
      std::clamp<int64_t>(std::min(size / kEdgesPerSlice, size / (rows + 1)), 1, threads);
  const auto slice_range = [&](int64_t slice) {
    return Range{size * slice / slices, size * (slice + 1) / slices};
  };

  // The targets are kept as they were counted: a second reading might find them changed.
  const auto slots = scratch<int32_t>(size);
  const auto counters = scratch<int32_t>(slices * rows);
  parallel_for(slices, threads, [&](int64_t slice) {
    int32_t* counts = counters.get() + slice * rows;
    int32_t* targets = slots.get();
    std::fill_n(counts, rows, 0);
    for_each_stretch(slice_range(slice), [&](Range range) {
      edges.targets.read(range, targets + range.begin);
      for (int64_t i = range.begin; i < range.end; ++i) ++counts[targets[i]];
    });
  });

  const auto offsets = scratch<int32_t>(rows + 1);
  int32_t total = 0;
  for (int64_t row = 0; row < rows; ++row) {
    offsets[row] = total;
    for (int64_t slice = 0; slice < slices; ++slice) {
      total += std::exchange(counters[slice * rows + row], total);
    }
  }
  offsets[rows] = total;

  const auto sources = scratch<int32_t>(size);
  const auto positions = scratch<int32_t>(with_positions ? size : 0);
  parallel_for(slices, threads, [&](int64_t slice) {
    int32_t* next = counters.get() + slice * rows;
    for_each_stretch(slice_range(slice), [&](Range range) {
      const int64_t count = range.end - range.begin;
      int32_t* places = slots.get() + range.begin;
      for (int64_t i = 0; i < count; ++i) places[i] = next[places[i]]++;
      const auto move = [&](const Ends& ends, int32_t* sorted) {
        int32_t numbers[kStretch];
        ends.read(range, numbers);
        for (int64_t i = 0; i < count; ++i) {
          // Stores retire in order, so each one that misses the cache would hold up the rest.
          if (i + kStoresAhead < count) __builtin_prefetch(sorted + places[i + kStoresAhead], 1);
          sorted[places[i]] = numbers[i];
        }
      };
      move(edges.sources, sources.get());
      if (with_positions) move(edges.weights.positions, positions.get());
    });
  });

  Edges sorted{listing(sources, size, edges.sources.rows),
               {Ends::Kind::compressed, rows, {}, offsets},
               edges.range,
               edges.weights};
  if (with_positions) sorted.weights.positions = listing(positions, size, size);
  return sorted;
}

}  // namespace speedgate

#include "groups.h"

#include <algorithm>
#include <atomic>
#include <stdexcept>
#include <string>
#include <utility>

#include "huge_pages.h"
#include "isa.h"
#include "parallel.h"

namespace speedgate {
namespace {

// Less work than this does not repay handing it to another thread.
constexpr int64_t kEntriesPerSlice = 16 << 10;
constexpr int64_t kBytesPerTask = 128 << 10;
// Spare tasks let the other threads make up for one that meets a hub or loses its core.
constexpr int64_t kTasksPerThread = 16;

// A counting sort. Each slice of the index has its own counters, so slices run side by side.
template <class Entry>
bool sort_positions(const Entry* index, int64_t size, int64_t rows, int threads, int32_t* offsets,
                    int32_t* members) {
  // The cap by size / rows keeps the counters from outgrowing the index itself.
  const int64_t worthwhile = std::min(size / kEntriesPerSlice, size / (rows + 1));
  const int64_t slices = std::clamp<int64_t>(worthwhile, 1, threads);
  const std::unique_ptr<int32_t[]> counters(new int32_t[slices * rows]);
  std::atomic<bool> in_range = true;

  parallel_for(slices, threads, [&](int64_t slice) {
    int32_t* counts = counters.get() + slice * rows;
    std::fill_n(counts, rows, 0);
    for (int64_t i = size * slice / slices, end = size * (slice + 1) / slices; i < end; ++i) {
      const int64_t row = index[i];
      if (row < 0 || row >= rows) {
        in_range = false;
        return;
      }
      ++counts[row];
    }
  });
  if (!in_range) return false;

  int32_t total = 0;
  for (int64_t row = 0; row < rows; ++row) {
    offsets[row] = total;
    for (int64_t slice = 0; slice < slices; ++slice) {
      total += std::exchange(counters[slice * rows + row], total);
    }
  }
  offsets[rows] = total;

  parallel_for(slices, threads, [&](int64_t slice) {
    int32_t* next = counters.get() + slice * rows;
    for (int64_t i = size * slice / slices, end = size * (slice + 1) / slices; i < end; ++i) {
      // Stores retire in order, so each one that misses the cache would hold up the rest.
      if (i + kLookahead < end) __builtin_prefetch(members + next[index[i + kLookahead]], 1);
      members[next[index[i]]++] = static_cast<int32_t>(i);
    }
  });
  return true;
}

// The first group that starts at or after `work`, where each member read and each row written
// counts as one. Equal numbers of groups would leave one thread with a power-law graph's hubs.
int64_t group_at(const Groups& groups, int64_t work) {
  const auto is_before = [&](const int32_t& offset) {
    return offset + (&offset - groups.offsets) < work;
  };
  return std::partition_point(groups.offsets, groups.offsets + groups.count, is_before) -
         groups.offsets;
}

}  // namespace

SortedIndex::SortedIndex(const Index& index, int64_t rows, int threads)
    : rows_(rows), offsets_(new int32_t[rows + 1]), members_(new int32_t[index.size + kLookahead]) {
  const auto sort = [&](const auto* entries) {
    return sort_positions(entries, index.size, rows, threads, offsets_.get(), members_.get());
  };
  const bool sorted = index.is_int64 ? sort(static_cast<const int64_t*>(index.data))
                                     : sort(static_cast<const int32_t*>(index.data));
  if (!sorted) reject_index(index, rows);
  std::fill_n(members_.get() + index.size, kLookahead, 0);
}

void reject_index(const Index& index, int64_t rows) {
  const auto entry = [&](int64_t i) -> int64_t {
    return index.is_int64 ? static_cast<const int64_t*>(index.data)[i]
                          : static_cast<const int32_t*>(index.data)[i];
  };
  int64_t i = 0;
  while (i + 1 < index.size && entry(i) >= 0 && entry(i) < rows) ++i;
  throw std::out_of_range("index[" + std::to_string(i) + "] is " + std::to_string(entry(i)) +
                          ", but must be at least 0 and less than dim_size, which is " +
                          std::to_string(rows));
}

void reduce_groups(const Matrix& src, const Groups& groups, Reduce reduce, const Matrix& out,
                   int threads) {
  const int64_t work = groups.offsets[groups.count] + groups.count;
  const int64_t tasks =
      std::clamp<int64_t>(work * row_bytes(src) / kBytesPerTask, 1, threads * kTasksPerThread);
  const auto kernel = with_active_isa([]<Isa isa>() { return &reduce_rows<isa>; });
  parallel_for(tasks, threads, [&](int64_t task) {
    const Range range{group_at(groups, work * task / tasks),
                      group_at(groups, work * (task + 1) / tasks)};
    kernel(src, groups, range, reduce, out);
  });
}

}  // namespace speedgate

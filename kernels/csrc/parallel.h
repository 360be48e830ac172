#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <exception>
#include <vector>

#ifdef _OPENMP
#include <omp.h>
#endif

#include "types.h"

namespace speedgate {

// Runs task(0) to task(tasks - 1), and throws what the first to fail threw.
//
// Each thread works through a stretch of its own, then helps the others with theirs. Neighbouring
// tasks thus stay in one cache, and two threads seldom fault in the same huge page.
//
// `threads` is torch's count, passed in because OpenMP's own setting is per calling thread. The
// team is that size or absent: libgomp ends its spare threads whenever a team shrinks, and torch
// would have to start them again.
template <class Task>
void parallel_for(int64_t tasks, [[maybe_unused]] int threads, Task task) {
#ifdef _OPENMP
  if (tasks > 1 && threads > 1) {
    struct alignas(64) Stretch {
      std::atomic<int64_t> taken = 0;
    };
    const int64_t count = std::min<int64_t>(tasks, threads);
    std::vector<Stretch> stretches(count);
    std::atomic<bool> failed = false;
    std::exception_ptr failure;
#pragma omp parallel num_threads(threads)
    try {
      for (int64_t turn = 0, self = omp_get_thread_num(); turn < count && self < count; ++turn) {
        const int64_t owner = (self + turn) % count;
        const int64_t begin = tasks * owner / count, end = tasks * (owner + 1) / count;
        for (int64_t i; !failed && (i = begin + stretches[owner].taken++) < end;) task(i);
      }
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
    if (failure) std::rethrow_exception(failure);
    return;
  }
#endif
  for (int64_t i = 0; i < tasks; ++i) task(i);
}

// Calls `task(range)` on pieces of [0, size). All but the last have `grain` items, whatever the
// number of threads.
template <class Task>
void parallel_ranges(int64_t size, int64_t grain, int threads, Task task) {
  parallel_for((size + grain - 1) / grain, threads,
               [&](int64_t i) { task(Range{i * grain, std::min(size, (i + 1) * grain)}); });
}

// How many shares to make of work whose results are summed. The number of threads plays no part,
// so it does not change the sum's bits.
inline int64_t count_shares(int64_t wanted) {
  return std::bit_floor<uint64_t>(std::clamp<int64_t>(wanted, 2, 32));
}

// Splits [0, size) into shares, and calls `task(share, range)` on each share's pieces in order. A
// piece has at most `grain` items.
template <class Task>
void parallel_shares(int64_t size, int64_t shares, int64_t grain, int threads, Task task) {
  parallel_for(shares, threads, [&](int64_t share) {
    const int64_t end = size * (share + 1) / shares;
    for (int64_t begin = size * share / shares; begin < end; begin += grain) {
      task(share, Range{begin, std::min(begin + grain, end)});
    }
  });
}

}  // namespace speedgate

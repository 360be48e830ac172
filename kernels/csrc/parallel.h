#pragma once

#include <cstdint>

namespace speedgate {

// Runs task(0) to task(tasks - 1), none of which may throw. `threads` is torch's count, passed in
// because OpenMP's own setting is per calling thread. The team is that size or absent: libgomp ends
// its spare threads whenever a team shrinks, and torch would have to start them again.
template <class Task>
void parallel_for(int64_t tasks, [[maybe_unused]] int threads, Task task) {
#ifdef _OPENMP
  if (tasks > 1 && threads > 1) {
#pragma omp parallel for num_threads(threads) schedule(dynamic)
    for (int64_t i = 0; i < tasks; ++i) task(i);
    return;
  }
#endif
  for (int64_t i = 0; i < tasks; ++i) task(i);
}

}  // namespace speedgate

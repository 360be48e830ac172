// Runs work on torch's own OpenMP threads.

// Filled in by the loader from the libraries that torch has loaded, where they have them. Linking
// to OpenMP instead might bring in a second runtime, with threads of its own.
extern "C" {
void (*import_GOMP_parallel)(void (*)(void*), void*, unsigned, unsigned);
int (*import_omp_get_thread_num)();
int (*import_omp_get_num_threads)();
}

// Calls share(thread, team) on every thread of a team of at most `threads`. That is 1 or torch's
// count: libgomp ends its spare threads whenever a team shrinks. The count comes from Python,
// because OpenMP's own setting belongs to the calling thread.
template <class Share>
static void in_parallel(int threads, Share share) {
  const bool has_pool =
      import_GOMP_parallel && import_omp_get_thread_num && import_omp_get_num_threads;
  if (threads == 1 || !has_pool) return share(0, 1);
  const auto call = [](void* share) {
    (*static_cast<Share*>(share))(import_omp_get_thread_num(), import_omp_get_num_threads());
  };
  import_GOMP_parallel(call, &share, threads, 0);
}

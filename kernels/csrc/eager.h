// Decides whether a call can go straight to a kernel. A trip through torch's dispatcher, or a few
// dozen lines of Python, takes longer than a kernel does on a small graph.
#pragma once

#include <initializer_list>
#include <stdexcept>

#include "binding.h"

namespace speedgate {

// Whether these tensors, of which any may be None, can go to a kernel with nothing to record: they
// are plain, no gradient is wanted, and no mode, tracer, profiler or transform is at work.
bool is_unobserved(std::initializer_list<nanobind::handle> tensors);

// `like.new_empty(rows, *like.shape[1:])`.
nanobind::object new_rows(nanobind::handle like, int64_t rows);

// `torch.get_num_threads()`.
int thread_count();

// Gives `attempt()`, or None if that declines or rejects its arguments; Python then takes the long
// way, and explains any fault.
template <class Attempt>
nanobind::object or_none(Attempt attempt) {
  try {
    return attempt();
  } catch (const std::logic_error&) {
    return nanobind::none();
  }
}

}  // namespace speedgate

#pragma once

#include <cstdint>
#include <memory>

namespace speedgate {

// Uninitialised memory for a kernel's own use, which starts on a cache line.
std::shared_ptr<void> allocate_scratch(int64_t bytes);

template <class T>
using Scratch = std::shared_ptr<T[]>;

template <class T>
Scratch<T> scratch(int64_t count) {
  return std::static_pointer_cast<T[]>(allocate_scratch(count * sizeof(T)));
}

}  // namespace speedgate

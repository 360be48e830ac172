#pragma once

#include <cstdint>
#include <memory>

namespace speedgate {

void* allocate_scratch(int64_t bytes);

struct ReleaseScratch {
  void operator()(void* block) const;

  int64_t bytes;
};

// Uninitialised memory for a kernel's own use.
template <class T>
using Scratch = std::unique_ptr<T[], ReleaseScratch>;

template <class T>
Scratch<T> scratch(int64_t count) {
  const int64_t bytes = count * sizeof(T);
  return {static_cast<T*>(allocate_scratch(bytes)), {bytes}};
}

}  // namespace speedgate

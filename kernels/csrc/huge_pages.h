#pragma once

#include <cstdint>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "checks.h"

namespace speedgate {

constexpr uintptr_t kHugePage = 2 << 20;

inline void advise_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] uintptr_t bytes) {
#ifdef MADV_HUGEPAGE
  const auto start = reinterpret_cast<uintptr_t>(data);
  const uintptr_t first = (start + kHugePage - 1) / kHugePage * kHugePage;
  const uintptr_t last = (start + bytes) / kHugePage * kHugePage;
  if (first < last) madvise(reinterpret_cast<void*>(first), last - first, MADV_HUGEPAGE);
#endif
}

// malloc maps a block of 32 MiB or more afresh each time, and often a smaller one too. Faulting it
// in 4 KiB at a time can cost more than the kernel that fills it.
inline void prefer_huge_pages(const Matrix& out) {
  const uintptr_t bytes = out.rows * row_bytes(out);
  if (bytes >= 2 * kHugePage) advise_huge_pages(out.data, bytes);
}

}  // namespace speedgate

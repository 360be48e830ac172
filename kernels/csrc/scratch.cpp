// malloc hands large blocks back to the system, and faulting them in again on the next call can
// take longer than the sort that needs them. So a few are kept: at most 64 MiB in all.
#include "scratch.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <new>

#include "huge_pages.h"

namespace speedgate {
namespace {

constexpr int kSmallestKept = 17;  // As powers of two.
constexpr int kLargestKept = 24;

// No lock, so that a forked child cannot inherit one that is held.
std::atomic<void*> kept[kLargestKept + 1][2];

#ifdef __SANITIZE_ADDRESS__
constexpr bool kKeeps = false;  // A block that is rounded up and reused would hide an overrun.
#else
constexpr bool kKeeps = true;
#endif

// The power of two that a block is rounded up to, or 0 if it is not one to keep.
int size_class(int64_t bytes) {
  const int power = std::bit_width<uint64_t>(std::max<int64_t>(bytes, 1) - 1);
  return kKeeps && power >= kSmallestKept && power <= kLargestKept ? power : 0;
}

}  // namespace

void* allocate_scratch(int64_t bytes) {
  if (const int power = size_class(bytes)) {
    for (auto& slot : kept[power]) {
      if (void* block = slot.exchange(nullptr)) return block;
    }
    bytes = int64_t{1} << power;
  }
  void* block = nullptr;
  if (uint64_t(bytes) < kHugePage) {
    block = std::malloc(std::max<int64_t>(bytes, 1));
  } else if (posix_memalign(&block, kHugePage, bytes) == 0) {
    advise_huge_pages(block, bytes);
  }
  if (!block) throw std::bad_alloc();
  return block;
}

void ReleaseScratch::operator()(void* block) const {
  if (const int power = size_class(bytes)) {
    for (auto& slot : kept[power]) block = block ? slot.exchange(block) : nullptr;
  }
  std::free(block);
}

}  // namespace speedgate

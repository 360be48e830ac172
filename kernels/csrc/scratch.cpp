// malloc hands large blocks back to the system, and faulting them in again on the next call can
// take longer than the sort that needs them. So a few are kept: at most 64 MiB in all.
#include "scratch.h"

#include <algorithm>
#include <atomic>
#include <bit>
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

std::align_val_t alignment(uint64_t bytes) {
  return std::align_val_t{bytes < kHugePage ? 64 : kHugePage};
}

void* allocate(uint64_t bytes) {
  void* block = operator new(bytes, alignment(bytes));
  advise_huge_pages(block, bytes);
  return block;
}

}  // namespace

std::shared_ptr<void> allocate_scratch(int64_t bytes) {
  const int power = std::bit_width<uint64_t>(std::max<int64_t>(bytes, 1) - 1);
  if (!kKeeps || power < kSmallestKept || power > kLargestKept) {
    return {allocate(bytes), [bytes](void* block) { operator delete(block, alignment(bytes)); }};
  }
  void* found = nullptr;
  for (auto& slot : kept[power]) found = found ? found : slot.exchange(nullptr);
  const uint64_t rounded = uint64_t{1} << power;
  return {found ? found : allocate(rounded), [power, rounded](void* block) {
            for (auto& slot : kept[power]) block = block ? slot.exchange(block) : nullptr;
            operator delete(block, alignment(rounded));
          }};
}

}  // namespace speedgate

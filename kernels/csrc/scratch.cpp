#include "scratch.h"

#include <new>

#include "huge_pages.h"

namespace speedgate {

std::shared_ptr<void> allocate_scratch(int64_t bytes) {
  constexpr std::align_val_t kCacheLine{64};
  void* data = operator new(bytes, kCacheLine);
  prefer_huge_pages(Matrix{data, Dtype::other, 1, 1, bytes});
  return {data, [](void* block) { operator delete(block, kCacheLine); }};
}

}  // namespace speedgate

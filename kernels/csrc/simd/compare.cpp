// Plain loops, since the compiler packs masks into bytes with each instruction set's own means,
// and the vector extensions have no word for that.
#include "simd/pointwise.h"
#include "simd/vector.h"

namespace speedgate {
namespace {

template <Relation R, class T>
void loop(const void* __restrict a, const void* __restrict b, void* __restrict out, int64_t count,
          double) {
  // The rounding changes nothing, but tells the compiler that there is no tail.
  for (int64_t i = 0; i < (count & -kBlockItems); ++i) {
    const auto x = load<1>(static_cast<const T*>(a) + i), y = load<1>(static_cast<const T*>(b) + i);
    static_cast<uint8_t*>(out)[i] = R == Relation::eq   ? x == y
                                    : R == Relation::ne ? x != y
                                    : R == Relation::lt ? x < y
                                                        : x <= y;
  }
}

}  // namespace

template <>
PointwiseLoop compare_loop<kIsa>(Relation relation, Dtype dtype) {
  const auto choose = [&]<class T>(T) -> PointwiseLoop {
    if (relation == Relation::eq) return loop<Relation::eq, T>;
    if (relation == Relation::ne) return loop<Relation::ne, T>;
    if (relation == Relation::lt) return loop<Relation::lt, T>;
    return loop<Relation::le, T>;
  };
  if (dtype == Dtype::int32) return choose(int32_t{});
  if (dtype == Dtype::int64) return choose(int64_t{});
  return with_float_type(dtype, choose);
}

template <>
bool all_below<kIsa>(const Matrix& values, Range range, float limit) {
  return with_float_type(values.dtype, [&]<class T>(T) {
    int outliers = 0;
    for (int64_t i = range.begin; i < range.end; ++i) {
      const auto x = load<1>(static_cast<const T*>(values.data) + i);
      outliers |= !(x < limit) | !(x > -limit);
    }
    return outliers == 0;
  });
}

}  // namespace speedgate

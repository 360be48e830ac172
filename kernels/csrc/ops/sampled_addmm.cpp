#include "binding.h"
#include "checks.h"
#include "isa.h"
#include "traversal.h"

namespace speedgate {
namespace {

// Each entry of `out` becomes `beta` times its value, plus `alpha` times the dot product of its row
// of `left` and its row of `right`. Values and `out` have the type that the kernels compute with.
void sampled_addmm(const Matrix& values, const Matrix& left, const Matrix& right,
                   const Index& offsets, const Index& columns, double beta, double alpha,
                   const Matrix& out, int threads) {
  require(holds_floats(left) && rows_alike(left, right) && left.columns > 0,
          "the factors differ in type or width");
  require(out.dtype == values.dtype && item_count(out) == item_count(values),
          "the output does not fit the values");
  Edges edges = Edges::between(right, left, {columns, offsets, true, {}}, values);
  edges.weights.values = nullptr;

  const auto run = [&]<class T>(T scale, T factor) {
    for_each_stretch(edges, true, row_bytes(left), threads, [=](const Pairs& pairs, Range range) {
      const T* given = static_cast<const T*>(values.data) + range.begin;
      T* __restrict result = static_cast<T*>(out.data) + range.begin;
      SPEEDGATE_KERNEL(dot_rows)(right, pairs, Reduce::sum, left, result);
      // As in addmm, a beta of zero leaves the values out even if they are NaN.
      if (scale == 0) {
        for (int64_t i = 0; i < pairs.size; ++i) result[i] *= factor;
      } else {
        for (int64_t i = 0; i < pairs.size; ++i) result[i] = result[i] * factor + given[i] * scale;
      }
    });
  };
  edges.weights.is_double ? run(beta, alpha) : run(float(beta), float(alpha));
}

const Binding binding([](nanobind::module_& module) {
  module.def("sampled_addmm", &sampled_addmm, WithoutGil());
});

}  // namespace
}  // namespace speedgate

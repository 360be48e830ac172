// The softmax over the edges into each row, and its gradient.
#include <nanobind/stl/tuple.h>

#include "binding.h"
#include "huge_pages.h"
#include "temporary.h"
#include "traversal.h"

namespace speedgate {
namespace {

// Calls `change(groups, rows)` on a copy of each group's rows of `in`, and puts them in `out`.
template <class Change>
void change_groups(const Matrix& in, const EdgeTensors& tensors, int64_t groups, const Matrix& out,
                   int threads, Change change) {
  require((in.dtype == Dtype::float32 || in.dtype == Dtype::float64) && in.columns > 0 &&
              rows_alike(in, out) && in.rows == out.rows && groups >= 0,
          "the output does not fit the scores");
  const Edges edges = Edges::between(in, {nullptr, Dtype::other, 0, groups, 0}, tensors, {});
  require(edges.size() == in.rows, "the edges do not fit the scores");
  prefer_huge_pages(out);
  for_each_group(edges, 4 * row_bytes(in), threads, [&](const Groups& groups) {
    const auto rows = Temporary::gathered(in, groups.sources, groups.offsets[groups.count]);
    change(groups, rows);
    SPEEDGATE_KERNEL(place_rows)(rows, groups.sources, out);
  });
}

void softmax(const Matrix& scores, const EdgeTensors& tensors, int64_t groups, const Matrix& out,
             int threads) {
  change_groups(scores, tensors, groups, out, threads, SPEEDGATE_KERNEL(softmax_rows));
}

void softmax_backward(const Matrix& grad, const Matrix& weights, const EdgeTensors& tensors,
                      int64_t groups, const Matrix& out, int threads) {
  require(rows_alike(grad, weights) && grad.rows == weights.rows,
          "the gradient does not fit the weights");
  change_groups(grad, tensors, groups, out, threads, [&](const Groups& groups, const Matrix& rows) {
    const auto factors = Temporary::gathered(weights, groups.sources, rows.rows);
    SPEEDGATE_KERNEL(softmax_gradient_rows)(groups, factors, rows);
  });
}

const Binding binding([](nanobind::module_& module) {
  module.def("softmax", &softmax, WithoutGil());
  module.def("softmax_backward", &softmax_backward, WithoutGil());
});

}  // namespace
}  // namespace speedgate

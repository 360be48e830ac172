// A whole layer like GraphSAGE's: aggregate(x) @ weight + x @ root_weight + bias.
//
// It takes a few hundred rows at a time, so the aggregated rows never leave the cache.
#include <nanobind/stl/tuple.h>

#include <algorithm>

#include "binding.h"
#include "huge_pages.h"
#include "parallel.h"
#include "temporary.h"
#include "traversal.h"

namespace speedgate {
namespace {

constexpr int64_t kRowsInPart = 192;

// One direction of the layer. The gradient of x is the same work along the reversed edges.
struct Convolution {
  void check() const {
    require(x.dtype == Dtype::float32 && x.columns > 0 && out.columns > 0 && out.rows == x.rows &&
                out.dtype == x.dtype && edges.targets.kind == Ends::Kind::compressed,
            "the input, the output and the edges do not fit");
    for (const Matrix& each : {weight, root_weight}) {
      require(rows_alike(each, out) && each.rows == x.columns, "a weight does not fit");
    }
    require(!bias || (bias->dtype == x.dtype && item_count(*bias) == out.columns),
            "the bias does not fit");
  }

  int64_t parts() const { return x.rows / kRowsInPart + 1; }

  // Writes one part of `out`, and calls `use(its aggregated rows, their range)`.
  template <class Use>
  void run(int64_t part, Use use) const {
    visit_part(edges, part, parts(), [&](Groups groups) {
      const Range rows{groups.first, groups.first + groups.count};
      const Temporary aggregated(x, groups.count, x.columns);
      const Matrix result = rows_in(out, rows);
      groups.first = 0;
      SPEEDGATE_KERNEL(reduce_rows)(x, groups, {reduce, 0}, aggregated);
      SPEEDGATE_KERNEL(multiply_rows)(aggregated, weight, bias ? bias->data : nullptr, result);
      SPEEDGATE_KERNEL(add_product)(rows_in(x, rows), root_weight, result);
      use(aggregated, rows);
    });
  }

  Matrix x, weight, root_weight;
  std::optional<Matrix> bias;
  Edges edges;
  Reduce reduce;
  Matrix out;
};

// Each weight has a row for each column of `x`.
void convolve(const Matrix& x, const Matrix& weight, const Matrix& root_weight,
              const std::optional<Matrix>& bias, const EdgeTensors& edges, Reduce reduce,
              const Matrix& out, int threads) {
  const Convolution layer{x,      weight, root_weight, bias, Edges::between(x, out, edges, {}),
                          reduce, out};
  layer.check();
  prefer_huge_pages(out);
  parallel_for(layer.parts(), threads, [&](int64_t part) { layer.run(part, [](auto&...) {}); });
}

// The weights and their gradients have a row for each column of `grad`. For a mean, `factors` has
// one over each row's number of edges.
void backward(const Matrix& grad, const Matrix& x, const Matrix& weight, const Matrix& root_weight,
              const std::optional<Matrix>& factors, const EdgeTensors& reversal,
              const Matrix& grad_x, const Matrix& grad_weight, const Matrix& grad_root_weight,
              int threads) {
  Edges reversed = Edges::between(grad, grad_x, reversal, {});
  require(!factors || (factors->dtype == grad.dtype && item_count(*factors) == grad.rows),
          "the factors do not fit");
  reversed.weights.source_factors = factors ? factors->data : nullptr;
  const Convolution layer{grad, weight, root_weight, {}, reversed, Reduce::sum, grad_x};
  layer.check();
  require(rows_alike(x, grad_x) && x.rows == grad.rows, "the input does not fit");
  for (const Matrix& each : {grad_weight, grad_root_weight}) {
    require(rows_alike(each, x) && each.rows == grad.columns, "a weight's gradient does not fit");
  }
  prefer_huge_pages(grad_x);
  const int64_t shares = count_shares(layer.parts() / 2);
  const SharedSum own(grad_weight, shares), root(grad_root_weight, shares);
  parallel_shares(layer.parts(), shares, 1, threads, [&](int64_t share, Range part) {
    layer.run(part.begin, [&](const Matrix& aggregated, Range rows) {
      const Matrix input = rows_in(x, rows);
      SPEEDGATE_KERNEL(add_transposed_product)(rows_in(grad, rows), input, root.of(share));
      SPEEDGATE_KERNEL(add_transposed_product)(aggregated, input, own.of(share));
    });
  });
  own.finish();
  root.finish();
}

const Binding binding([](nanobind::module_& module) {
  module.def("convolve", &convolve, WithoutGil());
  module.def("convolve_backward", &backward, WithoutGil());
});

}  // namespace
}  // namespace speedgate

// The gradients of everything in propagate.cpp.
#include <nanobind/stl/tuple.h>

#include <algorithm>

#include "batches.h"
#include "binding.h"
#include "checks.h"
#include "huge_pages.h"
#include "isa.h"
#include "propagation.h"
#include "traversal.h"

namespace speedgate {
namespace {

// T is the type that the kernels compute with.
template <class T>
struct Backward {
  // One over each target's number of edges.
  Scratch<T> mean_factors() const {
    const int64_t rows = grad.rows;
    const auto memory = scratch<int32_t>(rows + 1);
    int32_t* counts = memory.get();
    if (edges.targets.kind == Ends::Kind::compressed) {
      edges.targets.read_offsets({0, rows}, counts);
      for (int64_t row = 0; row < rows; ++row) counts[row] = counts[row + 1] - counts[row];
    } else {
      std::fill_n(counts, rows, 0);
      const Edges bare{edges.targets, {}, edges.range, {}};
      for_each_stretch(bare, false, 0, 1, [&](const Pairs& pairs, Range) {
        count_rows(pairs.sources, pairs.size, counts);
      });
    }
    auto factors = scratch<T>(rows);
    std::transform(counts, counts + rows, factors.get(), [](T count) { return 1 / count; });
    return factors;
  }

  void weight_gradient(const Matrix& other, const T* target_factors) const {
    T* result = static_cast<T*>(grad_weights->data);
    const bool in_order = edges.targets.kind == Ends::Kind::compressed;
    for_each_stretch(edges, true, 2 * row_bytes(*x), threads, [&](const Pairs& pairs, Range range) {
      const auto dots = scratch<T>(pairs.size);
      const auto positions = scratch<int32_t>(pairs.size);
      SPEEDGATE_KERNEL(dot_rows)(*x, pairs, in_order, reduce, other, dots.get());
      edges.weights.positions.read(range, positions.get());
      for (int64_t i = 0; i < pairs.size; ++i) {
        result[positions[i]] = dots[i] * (target_factors ? target_factors[pairs.targets[i]] : 1);
      }
    });
  }

  void linear() const {
    const auto factors = reduce == Reduce::mean ? mean_factors() : nullptr;
    if (grad_weights) weight_gradient(grad, factors.get());
    if (!grad_x) return;
    Edges scaled = reversed;
    scaled.weights.source_factors = factors.get();
    propagate(grad, scaled, {Reduce::sum, 0}, *grad_x, threads);
  }

  void nonlinear() const {
    if (edges.sources.kind == Ends::Kind::own) {
      require(grad_x && !edges.weights, "rows of their own take no weights");
      return for_each_group(edges, 2 * row_bytes(grad), threads, [&](const Groups& groups) {
        SPEEDGATE_KERNEL(share_rows)(*x, groups, reduce, grad, *grad_x);
      });
    }
    const auto memory = scratch<T>(2 * item_count(grad));
    const Matrix table{memory.get(), Dtype::other, sizeof(T), grad.rows, 2 * grad.columns};
    for_each_group(edges, row_bytes(table), threads, [&](const Groups& groups) {
      SPEEDGATE_KERNEL(tally_rows)(*x, groups, reduce, grad, table);
    });
    if (grad_weights) weight_gradient(table, nullptr);
    if (!grad_x) return;
    for_each_group(reversed, row_bytes(table), threads, [&](const Groups& groups) {
      SPEEDGATE_KERNEL(collect_rows)(*x, groups, reduce, table, *grad_x);
    });
  }

  Matrix grad;
  std::optional<Matrix> x, grad_x, grad_weights;
  Edges edges, reversed;
  Reduce reduce;
  int threads;
};

// The rows that offsets leave out have no part in the result.
void clear_rows_outside(Range range, const Matrix& matrix) {
  char* data = static_cast<char*>(matrix.data);
  std::fill(data, data + range.begin * row_bytes(matrix), 0);
  std::fill(data + range.end * row_bytes(matrix), data + matrix.rows * row_bytes(matrix), 0);
}

// `x` may be absent if only its own gradient is wanted, of a sum or a mean. `sorted_reversal` saves
// sorting the edges by source.
void backward(const Matrix& grad, const std::optional<Matrix>& x,
              const std::optional<Matrix>& weights, const EdgeTensors& tensors,
              const std::optional<EdgeTensors>& sorted_reversal, Reduce reduce,
              const std::optional<Matrix>& grad_x, const std::optional<Matrix>& grad_weights,
              int threads) {
  const bool is_linear = reduce == Reduce::sum || reduce == Reduce::mean;
  require(x || (is_linear && grad_x && !grad_weights), "the input is missing");
  const Matrix& input = x ? *x : *grad_x;
  require(holds_floats(grad) && grad.columns > 0 && rows_alike(grad, input) &&
              (!grad_x || (rows_alike(grad, *grad_x) && grad_x->rows == input.rows)),
          "the gradients do not fit the input");
  require(!grad_weights || (weights && grad_weights->dtype == weights->dtype &&
                            item_count(*grad_weights) == item_count(*weights)),
          "the gradient does not fit the weights");

  const Edges edges = Edges::between(input, grad, tensors, weights);
  const Edges reversed =
      sorted_reversal ? Edges::between(grad, input, *sorted_reversal, weights) : edges.reversed();
  if (grad_x) prefer_huge_pages(*grad_x);
  if (grad_x && edges.sources.kind == Ends::Kind::own) clear_rows_outside(edges.range, *grad_x);
  const auto run = [&]<class T>(T) {
    const Backward<T> pass{grad, x, grad_x, grad_weights, edges, reversed, reduce, threads};
    is_linear ? pass.linear() : pass.nonlinear();
  };
  edges.weights.is_double ? run(double{}) : run(float{});
}

const Binding binding([](nanobind::module_& module) {
  module.def("propagate_backward", &backward, WithoutGil());
});

}  // namespace
}  // namespace speedgate

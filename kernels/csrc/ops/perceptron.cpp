// Two linear maps with a ReLU between them, as in a GIN layer. All of it is float32.
//
// It takes the rows in small parts, so each step finds its input in the cache.
#include "binding.h"
#include "huge_pages.h"
#include "parallel.h"
#include "temporary.h"
#include "traversal.h"

namespace speedgate {
namespace {

constexpr int64_t kRowsInPart = 96;

void require_shape(const Matrix& matrix, int64_t rows, int64_t columns) {
  require(matrix.dtype == Dtype::float32 && matrix.rows == rows && matrix.columns == columns &&
              columns > 0,
          "the operands differ in type or shape");
}

// The weights have a row for each input. `hidden` becomes what the ReLU gives.
void perceptron(const Matrix& x, const Matrix& first, const Matrix& first_bias,
                const Matrix& second, const Matrix& second_bias, const Matrix& hidden,
                const Matrix& out, int threads) {
  require_shape(x, out.rows, first.rows);
  require_shape(first, x.columns, hidden.columns);
  require_shape(first_bias, hidden.columns, 1);
  require_shape(hidden, x.rows, second.rows);
  require_shape(second, hidden.columns, out.columns);
  require_shape(second_bias, out.columns, 1);
  require_shape(out, x.rows, second.columns);
  prefer_huge_pages(hidden);
  prefer_huge_pages(out);
  parallel_ranges(x.rows, kRowsInPart, threads, [&](Range range) {
    const Matrix part = rows_in(hidden, range);
    SPEEDGATE_KERNEL(multiply_rows)(rows_in(x, range), first, first_bias.data, part);
    update_items(part, part, [](auto item, auto) { return item < 0 ? 0 : item; });
    SPEEDGATE_KERNEL(multiply_rows)(part, second, second_bias.data, rows_in(out, range));
  });
}

// The gradients of one linear map's weight and bias, to which all threads add.
class LinearGradients {
 public:
  LinearGradients(const Matrix& weight, const Matrix& bias, int64_t shares)
      : weight_(weight, shares), bias_(bias, shares) {}

  void add(int64_t share, const Matrix& grad, const Matrix& input) const {
    SPEEDGATE_KERNEL(add_transposed_product)(grad, input, weight_.of(share));
    // Summed apart first, so that rounding grows with the number of parts and not of rows.
    const Temporary sum(grad, 1, grad.columns);
    const int32_t offsets[] = {0, int32_t(grad.rows)};
    SPEEDGATE_KERNEL(reduce_rows)(grad, {0, 1, 0, offsets, kCounting.data(), nullptr},
                                  {Reduce::sum, 0}, sum);
    update_items(bias_.of(share), sum, std::plus{});
  }

  void finish() const {
    weight_.finish();
    bias_.finish();
  }

 private:
  SharedSum weight_, bias_;
};

// The weights and their gradients have a row for each output.
void backward(const Matrix& grad, const Matrix& x, const Matrix& hidden, const Matrix& first,
              const Matrix& second, const std::optional<Matrix>& grad_x, const Matrix& grad_first,
              const Matrix& grad_first_bias, const Matrix& grad_second,
              const Matrix& grad_second_bias, int threads) {
  for (const Matrix& each : {x, grad_x.value_or(x)}) require_shape(each, grad.rows, first.columns);
  for (const Matrix& each : {first, grad_first}) require_shape(each, hidden.columns, x.columns);
  for (const Matrix& each : {second, grad_second})
    require_shape(each, grad.columns, hidden.columns);
  require_shape(grad, x.rows, second.rows);
  require_shape(hidden, x.rows, first.rows);
  require_shape(grad_first_bias, first.rows, 1);
  require_shape(grad_second_bias, second.rows, 1);
  if (grad_x) prefer_huge_pages(*grad_x);
  const int64_t shares = count_shares(x.rows / 512);
  const LinearGradients of_first(grad_first, grad_first_bias, shares);
  const LinearGradients of_second(grad_second, grad_second_bias, shares);
  parallel_shares(x.rows, shares, kRowsInPart, threads, [&](int64_t share, Range range) {
    const Temporary inner = Temporary::product(rows_in(grad, range), second);
    of_second.add(share, rows_in(grad, range), rows_in(hidden, range));
    update_items(inner, rows_in(hidden, range),
                 [](auto item, auto result) { return result <= 0 ? 0 : item; });
    of_first.add(share, inner, rows_in(x, range));
    if (grad_x) SPEEDGATE_KERNEL(multiply_rows)(inner, first, nullptr, rows_in(*grad_x, range));
  });
  of_first.finish();
  of_second.finish();
}

const Binding binding([](nanobind::module_& module) {
  module.def("perceptron", &perceptron, WithoutGil());
  module.def("perceptron_backward", &backward, WithoutGil());
});

}  // namespace
}  // namespace speedgate

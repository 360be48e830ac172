// The matrix products of a linear layer on many rows, whose weights fit in the cache.
#include "binding.h"
#include "huge_pages.h"
#include "parallel.h"
#include "temporary.h"

namespace speedgate {
namespace {

void require_floats(const Matrix& a, const Matrix& b, const Matrix& out) {
  require((a.dtype == Dtype::float32 || a.dtype == Dtype::float64) && b.dtype == a.dtype &&
              rows_alike(b, out) && a.columns > 0 && b.columns > 0,
          "the factors and the output differ in type or width");
}

// `out` becomes a @ b + bias.
void multiply(const Matrix& a, const Matrix& b, const std::optional<Matrix>& bias,
              const Matrix& out, int threads) {
  require_floats(a, b, out);
  require(a.columns == b.rows && a.rows == out.rows &&
              (!bias || (bias->dtype == a.dtype && item_count(*bias) == out.columns)),
          "the shapes do not fit a product");
  prefer_huge_pages(out);
  parallel_ranges(a.rows, 192, threads, [&](Range range) {
    SPEEDGATE_KERNEL(multiply_rows)(rows_in(a, range), b, bias ? bias->data : nullptr,
                                    rows_in(out, range));
  });
}

// `out` becomes a.T @ b.
void multiply_transposed(const Matrix& a, const Matrix& b, const Matrix& out, int threads) {
  require_floats(a, b, out);
  require(a.rows == b.rows && a.columns == out.rows, "the shapes do not fit a product");
  const int64_t shares = count_shares(a.rows / 512);
  const SharedSum sum(out, shares);
  parallel_shares(a.rows, shares, 128, threads, [&](int64_t share, Range range) {
    SPEEDGATE_KERNEL(add_transposed_product)(rows_in(a, range), rows_in(b, range), sum.of(share));
  });
  sum.finish();
}

const Binding binding([](nanobind::module_& module) {
  module.def("multiply", &multiply, WithoutGil());
  module.def("multiply_transposed", &multiply_transposed, WithoutGil());
});

}  // namespace
}  // namespace speedgate

#include "pointwise.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <atomic>

#include "binding.h"
#include "checks.h"
#include "isa.h"
#include "parallel.h"

namespace speedgate {
namespace {

void run_elu(Elu form, Operand input, Operand grad, const Matrix& out, double alpha, int threads) {
  require(holds_floats(out) && input.values.dtype == out.dtype && grad.values.dtype == out.dtype,
          "elu needs floats of one dtype");
  const auto loop = with_active_isa([&]<Isa isa>() { return elu_loop<isa>(form, out.dtype); });
  run_pointwise(loop, input, grad, alpha, out, threads);
}

void elu(const Matrix& input, const Matrix& out, double alpha, int threads) {
  const Walk whole;
  run_elu(Elu::forward, {input, whole}, {input, whole}, out, alpha, threads);
}

void elu_backward(const Matrix& grad, const Walk& grad_walk, const Matrix& input,
                  const Walk& input_walk, const Matrix& out, double alpha, bool is_result,
                  int threads) {
  run_elu(is_result ? Elu::backward_from_result : Elu::backward, {input, input_walk},
          {grad, grad_walk}, out, alpha, threads);
}

void compare(const Matrix& a, const Walk& a_walk, const Matrix& b, const Walk& b_walk,
             const Matrix& out, Relation relation, int threads) {
  if (relation == Relation::gt || relation == Relation::ge) {
    const Relation mirrored = relation == Relation::gt ? Relation::lt : Relation::le;
    return compare(b, b_walk, a, a_walk, out, mirrored, threads);
  }
  require(a.dtype == b.dtype && a.dtype != Dtype::other, "compare needs numbers of one dtype");
  require(out.item_bytes == 1, "compare writes bytes");
  const auto loop =
      with_active_isa([&]<Isa isa>() { return compare_loop<isa>(relation, a.dtype); });
  run_pointwise(loop, {a, a_walk}, {b, b_walk}, 0, out, threads);
}

bool is_bounded(const Matrix& values, float limit, int threads) {
  require(holds_floats(values), "is_bounded needs floats");
  const auto kernel = with_active_isa([]<Isa isa>() { return &all_below<isa>; });
  std::atomic<bool> bounded = true;
  const int64_t size = item_count(values);
  parallel_ranges(size, pointwise_grain(size, threads), threads, [&](Range range) {
    if (!kernel(values, range, limit)) bounded = false;
  });
  return bounded;
}

const Binding binding([](nanobind::module_& module) {
  nanobind::enum_<Relation>(module, "Relation")
      .value("eq", Relation::eq)
      .value("ne", Relation::ne)
      .value("lt", Relation::lt)
      .value("le", Relation::le)
      .value("gt", Relation::gt)
      .value("ge", Relation::ge);
  module.def("elu", &elu, WithoutGil());
  module.def("elu_backward", &elu_backward, WithoutGil());
  module.def("compare", &compare, WithoutGil());
  module.def("is_bounded", &is_bounded, WithoutGil());
});

}  // namespace
}  // namespace speedgate

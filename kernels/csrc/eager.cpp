#include "eager.h"

namespace nb = nanobind;

namespace speedgate {
namespace {

// In the order of the list in _bridge.py.
enum Route { kDirect, kRecorded, kDispatched, kStock };

// Held until the process ends.
struct {
  nb::handle tensor, parameter, forward_ad, in_transform, observers[4], grad_enabled, threads;
  nb::handle level, is_cpu, is_neg, is_conj, requires_grad, new_empty;
} torch;

void find_torch() {
  const auto import = [](const char* name) { return nb::module_::import_(name); };
  const auto keep = [](nb::object object) { return object.release(); };
  const auto name = [](const char* text) { return nb::handle(PyUnicode_InternFromString(text)); };
  const auto core = import("torch._C");
  torch = {keep(import("torch").attr("Tensor")),
           keep(import("torch.nn").attr("Parameter")),
           keep(import("torch.autograd.forward_ad")),
           keep(core.attr("_are_functorch_transforms_active")),
           {keep(core.attr("_len_torch_dispatch_stack")),
            keep(core.attr("_is_torch_function_mode_enabled")), keep(core.attr("_is_tracing")),
            keep(core.attr("_autograd").attr("_profiler_enabled"))},
           keep(core.attr("is_grad_enabled")),
           keep(core.attr("get_num_threads")),
           name("_current_level"),
           name("is_cpu"),
           name("is_neg"),
           name("is_conj"),
           name("requires_grad"),
           name("new_empty")};
}

bool is_true(nb::handle value) { return PyObject_IsTrue(value.ptr()) > 0; }

// Whether the tensor is just what its bytes in this process's memory say.
bool is_plain(nb::handle tensor) {
  Layout layout;
  if (!tensor.type().is(torch.tensor) && !tensor.type().is(torch.parameter)) return false;
  if (!is_true(tensor.attr(torch.is_cpu)) || !describe(tensor, layout)) return false;
  const bool is_complex = layout.dtype.code == uint8_t(nb::dlpack::dtype_code::Complex);
  return !is_true(tensor.attr(torch.is_neg)()) &&
         !(is_complex && is_true(tensor.attr(torch.is_conj)()));
}

template <class Tensors>
Route route(const Tensors& tensors, size_t count) {
  // Neither forward mode nor torch.func can use a registered backward.
  if (nb::cast<int>(torch.forward_ad.attr(torch.level)) >= 0 || is_true(torch.in_transform())) {
    return kStock;
  }
  for (const nb::handle observer : torch.observers) {
    if (is_true(observer())) return kDispatched;
  }
  bool requires_grad = false;
  for (const nb::handle tensor : tensors) {
    if (count-- == 0) break;
    if (tensor.is_none()) continue;
    if (!is_plain(tensor)) return kDispatched;
    requires_grad |= is_true(tensor.attr(torch.requires_grad));
  }
  return requires_grad && is_true(torch.grad_enabled()) ? kRecorded : kDirect;
}

const Binding binding([](nb::module_& module) {
  find_torch();
  module.def("is_plain", &is_plain);
  module.def("route",
             [](nb::tuple arguments, size_t count) -> int { return route(arguments, count); });
});

}  // namespace

bool is_unobserved(std::initializer_list<nb::handle> tensors) {
  return route(tensors, tensors.size()) == kDirect;
}

nb::object new_rows(nb::handle like, int64_t rows) {
  const auto layout = layout_of(like);
  const auto new_empty = like.attr(torch.new_empty);
  // torch parses separate sizes faster than a list of them.
  if (layout.ndim == 1) return new_empty(rows);
  if (layout.ndim == 2) return new_empty(rows, layout.shape[1]);
  nb::list shape;
  for (int d = 0; d < layout.ndim; ++d) shape.append(d ? layout.shape[d] : rows);
  return new_empty(shape);
}

int thread_count() { return nb::cast<int>(torch.threads()); }

}  // namespace speedgate

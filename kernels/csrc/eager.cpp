#include "eager.h"

#include <algorithm>
#include <vector>

namespace nb = nanobind;

namespace speedgate {
namespace {

// In the order of the list in _bridge.py.
enum Route { kDirect, kRecorded, kDispatched, kStock };

// Held until the process ends.
struct {
  nb::handle tensor, parameter, forward_ad, in_transform, observers[4], grad_enabled, threads,
      empty;
  nb::handle level, is_neg, is_conj, requires_grad, dtype;
} torch;

void find_torch() {
  const auto import = [](const char* name) { return nb::module_::import_(name); };
  const auto core = [&](const char* name) {
    return nb::getattr(import("torch._C"), name).release();
  };
  const auto name = [](const char* text) { return nb::handle(PyUnicode_InternFromString(text)); };
  torch = {.tensor = nb::getattr(import("torch"), "Tensor").release(),
           .parameter = nb::getattr(import("torch.nn"), "Parameter").release(),
           .forward_ad = import("torch.autograd.forward_ad").release(),
           .in_transform = core("_are_functorch_transforms_active"),
           .observers = {core("_len_torch_dispatch_stack"), core("_is_torch_function_mode_enabled"),
                         core("_is_tracing"),
                         nb::getattr(core("_autograd"), "_profiler_enabled").release()},
           .grad_enabled = core("is_grad_enabled"),
           .threads = core("get_num_threads"),
           // What Inductor's own code allocates with.
           .empty = nb::getattr(core("_dynamo").attr("guards"), "_empty_strided_cpu").release(),
           .level = name("_current_level"),
           .is_neg = name("is_neg"),
           .is_conj = name("is_conj"),
           .requires_grad = name("requires_grad"),
           .dtype = name("dtype")};
}

bool is_true(nb::handle value) { return PyObject_IsTrue(value.ptr()) > 0; }

// Whether the tensor is just what its bytes in this process's memory say.
bool is_plain(nb::handle tensor, Layout& layout) {
  if (!tensor.type().is(torch.tensor) && !tensor.type().is(torch.parameter)) return false;
  if (!describe(tensor, layout)) return false;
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
    Layout layout;
    if (!is_plain(tensor, layout)) return kDispatched;
    if (layout.dtype.code == uint8_t(nb::dlpack::dtype_code::Int)) continue;
    requires_grad |= is_true(tensor.attr(torch.requires_grad));
  }
  return requires_grad && is_true(torch.grad_enabled()) ? kRecorded : kDirect;
}

nb::object empty(const Layout& layout, const int64_t* steps, nb::handle dtype) {
  const auto shape = nb::steal(PyTuple_New(layout.ndim));
  const auto strides = nb::steal(PyTuple_New(layout.ndim));
  for (int d = 0; d < layout.ndim; ++d) {
    PyTuple_SetItem(shape.ptr(), d, nb::int_(layout.shape[d]).release().ptr());
    PyTuple_SetItem(strides.ptr(), d, nb::int_(steps[d]).release().ptr());
  }
  return torch.empty(shape, strides, dtype);
}

// The result of a pointwise operator, if `a` is contiguous and `b` is too and has its shape, or is
// a single number; otherwise None.
nb::object empty_if_aligned(nb::handle a, nb::handle b, nb::handle dtype) {
  Layout first, second;
  Matrix unused;
  const bool aligned = describe(a, first) && describe(b, second) && borrow(first, unused) &&
                       borrow(second, unused) &&
                       (second.ndim == 0 || std::equal(first.shape, first.shape + first.ndim,
                                                       second.shape, second.shape + second.ndim));
  return aligned ? empty(first, first.strides, dtype) : nb::none();
}

const Binding binding([](nb::module_& module) {
  find_torch();
  module.def("empty_if_aligned", &empty_if_aligned);
  module.def("is_plain", [](nb::handle tensor) {
    Layout layout;
    return is_plain(tensor, layout);
  });
  module.def("route",
             [](nb::tuple arguments, size_t count) -> int { return route(arguments, count); });
});

}  // namespace

bool is_unobserved(std::initializer_list<nb::handle> tensors) {
  return route(tensors, tensors.size()) == kDirect;
}

nb::object new_rows(nb::handle like, int64_t rows) {
  Layout layout = layout_of(like);
  std::vector<int64_t> shape(layout.shape, layout.shape + layout.ndim), strides(layout.ndim, 1);
  shape.at(0) = rows;
  for (int d = layout.ndim - 1; d > 0; --d)
    strides[d - 1] = strides[d] * std::max<int64_t>(shape[d], 1);
  layout.shape = shape.data();
  return empty(layout, strides.data(), like.attr(torch.dtype));
}

int thread_count() { return nb::cast<int>(torch.threads()); }

}  // namespace speedgate

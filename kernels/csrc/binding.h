// How the files in ops/ meet Python: a Matrix or an Index parameter takes a torch tensor.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>

#include <vector>

#include "types.h"

namespace speedgate {

// Each file in ops/ defines one of these to add its functions to the Python module.
struct Binding {
  using Define = void (*)(nanobind::module_&);

  explicit Binding(Define define) { all().push_back(define); }

  static std::vector<Define>& all() {
    static std::vector<Define> definitions;
    return definitions;
  }
};

using WithoutGil = nanobind::call_guard<nanobind::gil_scoped_release>;

// Call once, with torch.Tensor, before any tensor is borrowed.
void adopt_tensor_type(nanobind::handle type);

using Layout = nanobind::dlpack::dltensor;

// Returns false unless the object is a tensor whose values lie in this process's memory.
bool describe(nanobind::handle object, Layout& layout);

// Likewise, but throws std::invalid_argument.
Layout layout_of(nanobind::handle object);

// Each returns false unless the tensor is contiguous, and for an Index holds integers.
bool borrow(const Layout& layout, Matrix& matrix);
bool borrow(const Layout& layout, Index& index);

template <class Borrowed>
bool borrow(nanobind::handle object, Borrowed& borrowed) {
  Layout layout;
  return describe(object, layout) && borrow(layout, borrowed);
}

}  // namespace speedgate

namespace nanobind::detail {

template <class Borrowed>
struct borrowing_caster {
  NB_TYPE_CASTER(Borrowed, const_name("contiguous CPU Tensor"))

  bool from_python(handle object, uint32_t, cleanup_list*) noexcept {
    return speedgate::borrow(object, value);
  }
};

template <>
struct type_caster<speedgate::Matrix> : borrowing_caster<speedgate::Matrix> {};

template <>
struct type_caster<speedgate::Index> : borrowing_caster<speedgate::Index> {};

}  // namespace nanobind::detail

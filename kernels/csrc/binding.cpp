// Reads tensors through DLPack's table of C functions. That needs no libtorch, costs less than
// asking Python for an address and a shape, and leaves no size to be taken on trust.
#include "binding.h"

#include "checks.h"

namespace nb = nanobind;

namespace speedgate {
namespace {

// The layout of DLPackExchangeAPI, in major version 1, as far as the one function that we call.
struct ExchangeApi {
  uint32_t major;
  uint32_t minor;
  const ExchangeApi* previous;
  void (*owning[3])();
  int (*describe)(void* object, Layout* tensor);
};

PyTypeObject* tensor_type;
const ExchangeApi* api;

Dtype dtype_of(nb::dlpack::dtype dtype) {
  using Code = nb::dlpack::dtype_code;
  const auto is = [&](Code code, int bits) {
    return dtype.code == static_cast<uint8_t>(code) && dtype.bits == bits;
  };
  return is(Code::Float, 32)    ? Dtype::float32
         : is(Code::Float, 64)  ? Dtype::float64
         : is(Code::Bfloat, 16) ? Dtype::bfloat16
         : is(Code::Int, 32)    ? Dtype::int32
         : is(Code::Int, 64)    ? Dtype::int64
                                : Dtype::other;
}

}  // namespace

void adopt_tensor_type(nb::handle type) {
  const nb::capsule capsule = nb::cast<nb::capsule>(type.attr("__dlpack_c_exchange_api__"));
  api = static_cast<const ExchangeApi*>(capsule.data("dlpack_exchange_api"));
  while (api && api->major != 1) api = api->previous;
  require(api && api->describe, "this version of torch does not offer DLPack 1");
  tensor_type = reinterpret_cast<PyTypeObject*>(type.inc_ref().ptr());
}

bool describe(nb::handle object, Layout& tensor) {
  if (!PyObject_TypeCheck(object.ptr(), tensor_type)) return false;
  if (api->describe(object.ptr(), &tensor) != 0) {
    PyErr_Clear();
    return false;
  }
  // torch has tensors of zeros, and wrappers, with a shape and no memory.
  bool is_empty = false;
  for (int d = 0; d < tensor.ndim; ++d) is_empty |= tensor.shape[d] == 0;
  return tensor.device.device_type == nb::device::cpu::value && (tensor.data || is_empty);
}

Layout layout_of(nb::handle object) {
  Layout layout;
  require(describe(object, layout), "expected a tensor in memory");
  return layout;
}

bool borrow(const Layout& tensor, Matrix& matrix) {
  int64_t columns = 1, items = 1;
  bool is_contiguous = true;
  for (int d = tensor.ndim - 1; d >= 0; --d) {
    is_contiguous &= tensor.shape[d] == 1 || tensor.strides[d] == items;
    columns = items;
    items *= tensor.shape[d];
  }
  matrix = {static_cast<char*>(tensor.data) + tensor.byte_offset, dtype_of(tensor.dtype),
            tensor.dtype.bits * tensor.dtype.lanes / 8, tensor.ndim ? tensor.shape[0] : 1, columns};
  return is_contiguous || items == 0;
}

bool borrow(const Layout& tensor, Index& index) {
  Matrix matrix;
  if (!borrow(tensor, matrix)) return false;
  index = {matrix.data, item_count(matrix), matrix.dtype == Dtype::int64};
  return matrix.dtype == Dtype::int32 || matrix.dtype == Dtype::int64;
}

}  // namespace speedgate

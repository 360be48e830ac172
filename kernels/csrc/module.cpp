// The private module speedgate_kernels._native. Tensors arrive as addresses, which costs less per
// call than DLPack and needs no libtorch; the Python side vouches for their sizes.
#include <nanobind/stl/vector.h>

#include "binding.h"
#include "isa.h"
#include "types.h"

namespace nb = nanobind;
using namespace speedgate;

NB_MODULE(_native, module) {
  nb::enum_<Dtype>(module, "Dtype")
      .value("float32", Dtype::float32)
      .value("float64", Dtype::float64)
      .value("bfloat16", Dtype::bfloat16);
  nb::enum_<Reduce>(module, "Reduce")
      .value("sum", Reduce::sum)
      .value("mean", Reduce::mean)
      .value("max", Reduce::max)
      .value("min", Reduce::min)
      .value("prod", Reduce::prod);
  nb::enum_<Isa>(module, "Isa")
      .value("baseline", Isa::baseline)
      .value("avx2", Isa::avx2)
      .value("avx512", Isa::avx512);

  nb::class_<Matrix>(module, "Matrix")
      .def("__init__",
           [](Matrix* self, uintptr_t address, Dtype dtype, int64_t rows, int64_t columns) {
             new (self) Matrix{reinterpret_cast<void*>(address), dtype, rows, columns};
           });
  nb::class_<Index>(module, "Index")
      .def("__init__", [](Index* self, uintptr_t address, int64_t size, bool is_int64) {
        new (self) Index{reinterpret_cast<const void*>(address), size, is_int64};
      });

  module.def("supported_isas", &supported_isas);
  module.def("active_isa", &active_isa);
  module.def("set_active_isa", &set_active_isa);
  for (const auto define : Binding::all()) define(module);
}

// The private module speedgate_kernels._native.
#include <nanobind/stl/vector.h>

#include "binding.h"
#include "isa.h"
#include "types.h"

namespace nb = nanobind;
using namespace speedgate;

NB_MODULE(_native, module) {
  adopt_tensor_type(nb::module_::import_("torch").attr("Tensor"));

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

  module.def("supported_isas", &supported_isas);
  module.def("active_isa", &active_isa);
  module.def("set_active_isa", &set_active_isa);
  for (const auto define : Binding::all()) define(module);
}

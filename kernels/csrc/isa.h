// Chooses, at run time, among the builds of simd/.
#pragma once

#include <vector>

#include "simd/kernels.h"

namespace speedgate {

// The instruction sets that this build holds and this CPU runs, widest last.
std::vector<Isa> supported_isas();

Isa active_isa();

// Throws std::invalid_argument for one that is not supported.
void set_active_isa(Isa isa);

// Calls `call.template operator()<isa>()` for the active instruction set.
template <class Call>
auto with_active_isa(Call call) {
#ifdef SPEEDGATE_X86
  if (active_isa() == Isa::avx512) return call.template operator()<Isa::avx512>();
  if (active_isa() == Isa::avx2) return call.template operator()<Isa::avx2>();
#endif
  return call.template operator()<Isa::baseline>();
}

// The active build of a function template that simd/ defines.
#define SPEEDGATE_KERNEL(name) with_active_isa([]<Isa isa>() { return &name<isa>; })

}  // namespace speedgate

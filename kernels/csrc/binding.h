#pragma once

#include <nanobind/nanobind.h>

#include <vector>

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

}  // namespace speedgate

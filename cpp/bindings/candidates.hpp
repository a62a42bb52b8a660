// The number types in which a block of candidate columns may arrive.
#pragma once

#include "bindings/bindings.hpp"

namespace steadfit::bindings {

// Returns use(view), where view(row, column) has the array's own type.
template <class Use>
auto with_view_of(const py::array& values, const Use& use) {
  if (py::isinstance<py::array_t<std::int8_t>>(values)) {
    return use(values.unchecked<std::int8_t, 2>());
  }
  if (py::isinstance<py::array_t<float>>(values)) return use(values.unchecked<float, 2>());
  if (py::isinstance<py::array_t<double>>(values)) return use(values.unchecked<double, 2>());
  throw py::type_error("candidates must be int8, float32 or float64");
}

}  // namespace steadfit::bindings

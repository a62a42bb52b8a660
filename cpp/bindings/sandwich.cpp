#include "bindings/bindings.hpp"

namespace steadfit::bindings {

void bind_sandwich(py::module_&) {}

}  // namespace steadfit::bindings

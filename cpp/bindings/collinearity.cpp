#include "bindings/bindings.hpp"

namespace steadfit::bindings {

void bind_collinearity(py::module_&) {}

}  // namespace steadfit::bindings

#include "bindings/bindings.hpp"

namespace steadfit::bindings {

void bind_survival(py::module_&) {}

}  // namespace steadfit::bindings

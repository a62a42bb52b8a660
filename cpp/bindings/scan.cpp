#include "bindings/bindings.hpp"

namespace steadfit::bindings {

void bind_scan(py::module_&) {}

}  // namespace steadfit::bindings

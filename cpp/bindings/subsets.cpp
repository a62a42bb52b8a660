#include "bindings/bindings.hpp"

namespace steadfit::bindings {

void bind_subsets(py::module_&) {}

}  // namespace steadfit::bindings

// The extension module. It is built once for each instruction set, under the name STEADFIT_MODULE.
#include "bindings/bindings.hpp"

PYBIND11_MODULE(STEADFIT_MODULE, module) {
  using namespace steadfit::bindings;
  bind_inputs(module);
  bind_models(module);
  bind_solve(module);
  bind_sandwich(module);
  bind_collinearity(module);
  bind_subsets(module);
  bind_scan(module);
  bind_survival(module);
}

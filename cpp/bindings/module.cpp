// The extension module.
#include "base/dispatch.hpp"
#include "bindings/bindings.hpp"

PYBIND11_MODULE(_core, module) {
  using namespace steadfit::bindings;
  std::vector<std::string> runnable;
  for (const auto* build : steadfit::runnable_kernels()) runnable.push_back(build->name);
  module.def("runnable_kernels", [runnable] { return runnable; });
  module.def("kernels", [] { return steadfit::kernels.name; });
  bind_inputs(module);
  bind_models(module);
  bind_glm(module);
  bind_cox(module);
  bind_chains(module);
  bind_risk_sums(module);
  bind_product_limit(module);
  bind_solve(module);
  bind_partitioned(module);
  bind_groups(module);
  bind_absorbed(module);
  bind_categories(module);
  bind_negative_binomial(module);
  bind_sandwich(module);
  bind_collinearity(module);
  bind_subsets(module);
  bind_bootstrap(module);
  bind_scan(module);
}

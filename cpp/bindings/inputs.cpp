#include "base/radix_sort.hpp"
#include "bindings/bindings.hpp"

namespace steadfit::bindings {
namespace {

using Values = py::array_t<double, py::array::c_style | py::array::forcecast>;

// Which values are NaN, outside [least, most] or fractions that should not be, if any are.
std::optional<Eigen::ArrayX<bool>> misfits(const Values& values, double least, double most,
                                           bool whole) {
  const auto x = Eigen::ArrayXd::Map(values.data(), values.size());
  const auto found = [&x](const auto& nearest_fit) -> std::optional<Eigen::ArrayX<bool>> {
    if ((x - nearest_fit).abs().sum() == 0) return std::nullopt;
    return x != nearest_fit;
  };
  return whole ? found(x.rint().max(least).min(most)) : found(x.max(least).min(most));
}

py::array_t<int> ranks(const Values& values, double tolerance, int threads) {
  const Index count = values.size();
  py::array_t<int> result(count);
  const double* const from = values.data();
  int* const to = result.mutable_data();
  run(threads, {}, [&] { find_ranks(from, count, tolerance, to); });
  return result;
}

}  // namespace

void bind_inputs(py::module_& module) {
  module.def("misfits", misfits, "values"_a, "least"_a, "most"_a, "whole"_a);
  module.def("ranks", ranks, "values"_a, "tolerance"_a, "threads"_a);
}

}  // namespace steadfit::bindings

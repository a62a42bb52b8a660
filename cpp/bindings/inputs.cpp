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

// `order` sorts the values. Each that is less than `tolerance` above the last shares its rank.
py::array_t<int> ranks(const Values& values, const py::array_t<Index>& order, double tolerance) {
  const auto x = values.unchecked<1>();
  const auto place = order.unchecked<1>();
  if (place.size() != x.size()) throw py::value_error("misshapen order");
  py::array_t<int> result(x.size());
  int* const rank_of = result.mutable_data();
  for (int k = 0, rank = 0; k < x.size(); ++k) {
    rank += k > 0 && x[place[k]] - x[place[k - 1]] >= tolerance;
    rank_of[place[k]] = rank;
  }
  return result;
}

}  // namespace

void bind_inputs(py::module_& module) {
  module.def("misfits", misfits, "values"_a, "least"_a, "most"_a, "whole"_a);
  module.def("ranks", ranks, "values"_a, "order"_a, "tolerance"_a);
}

}  // namespace steadfit::bindings

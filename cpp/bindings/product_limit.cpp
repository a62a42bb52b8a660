#include "inference/product_limit.hpp"

#include "bindings/model_inputs.hpp"

namespace steadfit::bindings {
namespace {

FollowUp make_follow_up(Index rows, const Optional<int>& stop, const Optional<int>& start,
                        const Optional<int>& event, const Optional<int>& competing,
                        const Optional<double>& frequency) {
  return {copy_of(stop, rows), copy_of(start, rows), copy_of(event, rows), copy_of(competing, rows),
          copy_of(frequency, rows)};
}

// For each group, a row for each step, with a column for each member of CurveStep.
std::vector<py::array_t<double>> curves_of_groups(const FollowUp& rows,
                                                  const Optional<int>& group) {
  using Curve = std::vector<CurveStep>;
  constexpr Index kMembers = sizeof(CurveStep) / sizeof(double);
  const Indices codes = copy_of(group, rows.stop.size());
  std::vector<py::array_t<double>> arrays;
  for (Curve& curve : run(1, {}, [&] { return product_limits(rows, codes); })) {
    auto* const kept = new Curve(std::move(curve));
    const py::capsule owner(kept, [](void* steps) { delete static_cast<Curve*>(steps); });
    arrays.emplace_back(std::vector<Index>{Index(kept->size()), kMembers}, &kept->front().time,
                        owner);
  }
  return arrays;
}

std::pair<Vector, Matrix> scores_of_groups(const FollowUp& rows, const Optional<int>& group,
                                           const Optional<int>& stratum) {
  const Indices codes = copy_of(group, rows.stop.size());
  const Indices strata = copy_of(stratum, rows.stop.size());
  require_rows(codes.size(), rows.stop.size());
  GroupScores sums = run(1, {}, [&] { return compare_curves(rows, codes, strata); });
  return {std::move(sums.score), std::move(sums.variance)};
}

}  // namespace

void bind_product_limit(py::module_& module) {
  py::classh<FollowUp>(module, "FollowUp", py::module_local())
      .def(py::init(&make_follow_up), "rows"_a, "stop"_a, "start"_a, "event"_a, "competing"_a,
           "frequency"_a)
      .def("curves", curves_of_groups, "group"_a)
      .def("scores", scores_of_groups, "group"_a, "stratum"_a);
}

}  // namespace steadfit::bindings

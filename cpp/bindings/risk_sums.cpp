// A model's two running sums over its risk sets, for rows in the user's order.
#include "models/cox/risk_sums.hpp"

#include "bindings/model_inputs.hpp"
#include "models/chains/model.hpp"
#include "models/chains/sums.hpp"
#include "models/cox/cox.hpp"

namespace steadfit::bindings {
namespace {

using Summands = Eigen::Ref<const RowMatrix>;

struct UserSums {
  const RiskSets& sets;
  std::unique_ptr<const RiskRows> sums;

  RowMatrix down(const Summands& values) const {
    require_rows(values.rows(), sets.rows());
    return run(1, {}, [&] {
      auto sorted = allocate<RowMatrix>(values.rows(), values.cols());
      for (Index i = 0; i < sorted.rows(); ++i) sorted.row(i) = values.row(sets.order[i]);
      return sums->down(sorted);
    });
  }

  RowMatrix up(const Summands& values) const {
    require_rows(values.rows(), sums->time().size());
    return run(1, {}, [&] {
      const RowMatrix sorted = sums->up(values);
      auto result = allocate<RowMatrix>(sorted.rows(), sorted.cols());
      for (Index i = 0; i < sorted.rows(); ++i) result.row(sets.order[i]) = sorted.row(i);
      return result;
    });
  }

  // For each row with an event, its time. The others' are of no use.
  Indices event_times() const {
    auto times = allocate<Indices>(sets.rows());
    times(sets.order) = sets.intervals().enters;
    return times;
  }
};

UserSums sums_of_cox(const Cox& model, const Eigen::Ref<const Vector>& eta, const Vector&) {
  const RiskSets& sets = model.risk_sets();
  require_rows(eta.size(), sets.rows());
  return {sets, run(1, {}, [&] { return std::make_unique<RiskSums>(sets, eta(sets.order)); })};
}

UserSums sums_of_chains(const ChainModel& model, const Eigen::Ref<const Vector>& eta,
                        const Vector& coef) {
  const RiskChains& chains = model.chains();
  require_rows(eta.size(), chains.sets.rows());
  require_rows(coef.size(), model.design().cols());
  return {chains.sets, run(1, {}, [&] {
            return std::make_unique<ChainSums>(chains, eta(model.order()), coef(chains.shifted));
          })};
}

RowMatrix running(const Eigen::Ref<const Vector>& log_terms, const Summands& values,
                  const Eigen::Ref<const Indices>& group) {
  require_rows(log_terms.size(), values.rows());
  require_rows(group.size(), values.rows());
  return run(1, {}, [&] { return running_means(log_terms, values, group); });
}

}  // namespace

void bind_risk_sums(py::module_& module) {
  py::classh<UserSums>(module, "RiskSums", py::module_local())
      .def(py::init(&sums_of_cox), "model"_a, "eta"_a, "coef"_a, py::keep_alive<1, 2>())
      .def(py::init(&sums_of_chains), "model"_a, "eta"_a, "coef"_a, py::keep_alive<1, 2>())
      .def_property_readonly("time", [](const UserSums& user) { return user.sums->time(); })
      .def_property_readonly("count", [](const UserSums& user) { return user.sums->count(); })
      .def_property_readonly("log_total",
                             [](const UserSums& user) { return user.sums->log_total(); })
      .def("event_times", &UserSums::event_times)
      .def("down", &UserSums::down, "values"_a)
      .def("up", &UserSums::up, "values"_a);
  module.def("running_means", running, "log_terms"_a, "values"_a, "group"_a);
}

}  // namespace steadfit::bindings

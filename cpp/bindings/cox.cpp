#include "models/cox/cox.hpp"
#include "bindings/model_inputs.hpp"
#include "models/cox/concordance.hpp"

namespace steadfit::bindings {
namespace {

std::shared_ptr<Cox> make_cox(const std::vector<Doubles>& blocks, Index rows, bool efron,
                              const Optional<int>& stop, const Optional<int>& start,
                              const Optional<int>& event, const Optional<int>& stratum,
                              const Optional<double>& weight, const Optional<double>& frequency,
                              const Optional<double>& offset, int threads) {
  const std::vector<ColumnView> columns = columns_of(blocks, rows);
  const SurvivalData data{copy_of(stop, rows),    copy_of(start, rows),  copy_of(event, rows),
                          copy_of(stratum, rows), copy_of(weight, rows), copy_of(frequency, rows),
                          copy_of(offset, rows)};
  return run(threads, {},
             [&] { return Cox::read(columns, data, efron ? Ties::kEfron : Ties::kBreslow); });
}

std::pair<Indices, Indices> user_intervals(const Cox& cox) {
  RiskSets::Intervals sorted = cox.risk_sets().intervals(), user = sorted;
  user.enters(cox.order()) = sorted.enters;
  user.leaves(cox.order()) = sorted.leaves;
  return {std::move(user.enters), std::move(user.leaves)};
}

RowMatrix pairs(const Cox& cox, const Indices& rank) {
  require_rows(rank.size(), cox.risk_sets().rows());
  return run(1, {}, [&] { return comparable_pairs(cox.risk_sets(), rank); });
}

}  // namespace

void bind_cox(py::module_& module) {
  py::classh<Cox, Model>(module, "Cox", py::module_local())
      .def(py::init(&make_cox), "blocks"_a, "rows"_a, "efron"_a, "stop"_a, "start"_a, "event"_a,
           "stratum"_a, "weight"_a, "frequency"_a, "offset"_a, "threads"_a)
      .def("intervals", user_intervals);
  module.def("comparable_pairs", pairs, "model"_a, "rank"_a);
}

}  // namespace steadfit::bindings

#include "bindings/model_inputs.hpp"
#include "models/fine_gray/fine_gray.hpp"
#include "models/time_varying/time_varying.hpp"

namespace steadfit::bindings {
namespace {

std::shared_ptr<FineGray> make_fine_gray(const std::vector<Doubles>& blocks, Index rows, bool efron,
                                         const Optional<int>& stop, const Optional<int>& competing,
                                         const Optional<int>& event, const Optional<int>& stratum,
                                         const Optional<double>& weight,
                                         const Optional<double>& frequency,
                                         const Optional<double>& offset, int threads) {
  const std::vector<ColumnView> columns = columns_of(blocks, rows);
  const SurvivalData data{copy_of(stop, rows),   {},
                          copy_of(event, rows),  copy_of(stratum, rows),
                          copy_of(weight, rows), copy_of(frequency, rows),
                          copy_of(offset, rows)};
  const Indices has_competing = copy_of(competing, rows);
  return run(threads, {}, [&] {
    auto outcome = std::make_shared<CompetingRisks>(data, has_competing,
                                                    efron ? Ties::kEfron : Ties::kBreslow);
    return std::make_shared<FineGray>(sorted_design(columns, outcome->sets), outcome);
  });
}

std::shared_ptr<TimeVaryingCox> make_time_varying(
    const std::vector<Doubles>& blocks, Index rows, bool efron, const Optional<int>& stop,
    const Optional<int>& start, const Optional<int>& event, const Optional<int>& stratum,
    const Optional<double>& weight, const Optional<double>& frequency,
    const Optional<double>& offset, Indices varying, Indices group, RowMatrix of_group,
    RowMatrix of_row, int threads) {
  const std::vector<ColumnView> columns = columns_of(blocks, rows);
  const SurvivalData data{copy_of(stop, rows),    copy_of(start, rows),  copy_of(event, rows),
                          copy_of(stratum, rows), copy_of(weight, rows), copy_of(frequency, rows),
                          copy_of(offset, rows)};
  require_rows(group.size(), rows);
  require_rows(of_row.rows(), rows);
  return run(threads, {}, [&] {
    VaryingColumns given{std::move(varying), std::move(group), std::move(of_group),
                         std::move(of_row)};
    auto outcome = std::make_shared<VaryingEffects>(data, std::move(given),
                                                    efron ? Ties::kEfron : Ties::kBreslow);
    return std::make_shared<TimeVaryingCox>(sorted_design(columns, outcome->sets), outcome);
  });
}

}  // namespace

void bind_chains(py::module_& module) {
  py::classh<ChainModel, Model>(module, "ChainModel", py::module_local());
  py::classh<FineGray, ChainModel>(module, "FineGray", py::module_local())
      .def(py::init(&make_fine_gray), "blocks"_a, "rows"_a, "efron"_a, "stop"_a, "competing"_a,
           "event"_a, "stratum"_a, "weight"_a, "frequency"_a, "offset"_a, "threads"_a);
  py::classh<TimeVaryingCox, ChainModel>(module, "TimeVaryingCox", py::module_local())
      .def(py::init(&make_time_varying), "blocks"_a, "rows"_a, "efron"_a, "stop"_a, "start"_a,
           "event"_a, "stratum"_a, "weight"_a, "frequency"_a, "offset"_a, "varying"_a, "group"_a,
           "of_group"_a, "of_row"_a, "threads"_a);
}

}  // namespace steadfit::bindings

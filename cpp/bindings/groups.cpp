#include "bindings/grouped.hpp"
#include "models/conditional/conditional.hpp"
#include "models/conditional/crossed.hpp"
#include "models/conditional/exact_ties.hpp"
#include "models/conditional/stacked.hpp"
#include "models/row_order.hpp"

namespace steadfit::bindings {
namespace {

Mask informative_rows(const GroupedModel& model) {
  Mask sorted = Mask::Zero(model.rows());
  sorted.head(model.grouping().rows()).setOnes();
  return in_user_order(model, sorted);
}

std::shared_ptr<Conditional> make_conditional(
    const std::vector<Doubles>& blocks, Index rows, const Optional<int>& group,
    const Optional<double>& cases, const Optional<double>& repeats, const Optional<double>& weight,
    const Optional<double>& offset, const Optional<int>& levels, int threads) {
  const std::vector<ColumnView> columns = columns_of(blocks, rows);
  const MatchedRows data{codes_of(group, rows), copy_of(cases, rows),  copy_of(repeats, rows),
                         copy_of(weight, rows), copy_of(offset, rows), copy_of(levels, rows)};
  return run(threads, {}, [&] { return Conditional::read(columns, data); });
}

std::shared_ptr<Stacked> make_stacked(const std::vector<Doubles>& blocks, Index rows,
                                      const Optional<int>& group, ModelPtr conditional,
                                      const Optional<int>& source, int threads) {
  const std::vector<ColumnView> columns = columns_of(blocks, rows);
  const Indices groups = codes_of(group, rows), sources = codes_of(source, conditional->rows());
  if (sources.maxCoeff() >= rows) throw py::value_error("misshapen codes");
  return run(threads, {}, [&] {
    auto copies = std::make_shared<Copies>(groups, in_design_order(*conditional, sources));
    DesignPtr design =
        Design::read(columns, rows, Constant::kAbsorbed, copies->grouping.positions());
    return std::make_shared<Stacked>(std::move(design), std::move(copies), conditional);
  });
}

std::shared_ptr<ExactTies> make_exact_ties(ModelPtr untied, const Optional<int>& stop,
                                           const Optional<int>& start, const Optional<int>& stratum,
                                           const Optional<double>& tied_events,
                                           const Optional<double>& untied_events,
                                           const Optional<double>& repeats,
                                           const Optional<double>& offset) {
  const Index rows = untied->rows();
  const TiedRows data{codes_of(stop, rows),         copy_of(start, rows),
                      codes_of(stratum, rows),      copy_of(tied_events, rows),
                      copy_of(untied_events, rows), copy_of(repeats, rows),
                      copy_of(offset, rows)};
  return run(1, {}, [&] {
    return std::make_shared<ExactTies>(
        untied, std::make_shared<TiedRiskSets>(data.of_rows(untied->order())));
  });
}

void translate_refusal(std::exception_ptr error) {
  try {
    std::rethrow_exception(error);
  } catch (const Refusal& refusal) {
    py::set_error(py::module_::import("steadfit").attr("InputError"), refusal.what());
  }
}

// Each row's expected number of cases, given its set's.
Vector expected_cases(const Conditional& model, const Vector& theta) {
  check_theta(model, theta);
  return run(1, {}, [&] { return in_user_order(model, model.expected_cases(theta)); });
}

// It cannot be evaluated until it has been given a joint fit.
std::shared_ptr<CrossedConditional> make_crossed(const Model& slopes, ModelPtr whole) {
  if (!dynamic_cast<const Conditional*>(whole.get()) || whole->rows() != slopes.rows() ||
      whole->size() < slopes.size()) {
    throw py::value_error("misshapen whole model");
  }
  auto unsolved = std::make_shared<Solution>();
  unsolved->problem = std::move(whole);
  return std::make_shared<CrossedConditional>(slopes.design().shared_from_this(), unsolved);
}

std::shared_ptr<CrossedConditional> around(const CrossedConditional& model, const Solution& joint) {
  if (!dynamic_cast<const Conditional*>(joint.problem.get()))
    throw py::value_error("misshapen fit");
  return std::make_shared<CrossedConditional>(model.design().shared_from_this(),
                                              std::make_shared<Solution>(joint));
}

Point whole_point(const CrossedConditional& model, const Vector& theta) {
  check_theta(model, theta);
  return run(1, {}, [&] { return model.whole_point(theta); });
}

}  // namespace

void bind_groups(py::module_& module) {
  py::register_local_exception_translator(translate_refusal);

  py::classh<ExactTies, Model>(module, "ExactTies", py::module_local())
      .def(py::init(&make_exact_ties), "untied"_a, "stop"_a, "start"_a, "stratum"_a,
           "tied_events"_a, "untied_events"_a, "repeats"_a, "offset"_a);

  py::classh<GroupedModel, Model>(module, "GroupedModel", py::module_local())
      .def("informative", informative_rows)
      .def_property_readonly("informative_count",
                             [](const GroupedModel& model) { return model.grouping().rows(); });

  py::classh<Conditional, GroupedModel>(module, "Conditional", py::module_local())
      .def(py::init(&make_conditional), "blocks"_a, "rows"_a, "group"_a, "cases"_a, "repeats"_a,
           "weight"_a, "offset"_a, "levels"_a, "threads"_a)
      .def("expected_cases", expected_cases, "theta"_a);

  py::classh<Stacked, GroupedModel>(module, "Stacked", py::module_local())
      .def(py::init(&make_stacked), "blocks"_a, "rows"_a, "group"_a, "conditional"_a, "source"_a,
           "threads"_a)
      .def_property_readonly("conditional", &Stacked::conditional);

  using Crossed = CrossedConditional;
  py::classh<Crossed, GroupedModel>(module, "CrossedConditional", py::module_local())
      .def(py::init(&make_crossed), "slopes"_a, "whole"_a)
      .def_property_readonly("whole", &Crossed::whole_model)
      .def_property_readonly("joint", &Crossed::joint)
      .def("around", around, "joint"_a)
      .def(
          "plain_loglik",
          [](const Crossed& m, const Vector& theta) { return whole_point(m, theta).loglik; },
          "theta"_a)
      .def(
          "expected_cases",
          [](const Crossed& m, const Vector& theta) {
            return expected_cases(m.whole(), whole_point(m, theta).theta);
          },
          "theta"_a);
}

}  // namespace steadfit::bindings

#include "bindings/grouped.hpp"
#include "models/absorbed/profiled.hpp"
#include "models/negative_binomial/family.hpp"

namespace steadfit::bindings {
namespace {

FactorRows factor_rows(Index rows, const std::string& family, const std::string& link,
                       const std::vector<Optional<int>>& factors, const Optional<double>& y,
                       const Optional<double>& repeats) {
  if (factors.empty()) throw py::value_error("no factors");
  FactorRows data{
      {&family_named(family, link), copy_of(y, rows), {}, {}, false}, {}, copy_of(repeats, rows)};
  for (const Optional<int>& codes : factors) data.codes.push_back(codes_of(codes, rows));
  return data;
}

std::shared_ptr<Absorbed> make_absorbed(const std::vector<Doubles>& blocks, Index rows,
                                        const std::string& family, const std::string& link,
                                        const std::vector<Optional<int>>& factors,
                                        const Optional<double>& y, const Optional<double>& repeats,
                                        const Optional<double>& weight,
                                        const Optional<double>& offset, bool has_trials,
                                        int threads) {
  const std::vector<ColumnView> columns = columns_of(blocks, rows);
  FactorRows data = factor_rows(rows, family, link, factors, y, repeats);
  data.outcome.weight = copy_of(weight, rows);
  data.outcome.offset = copy_of(offset, rows);
  data.outcome.has_trials = has_trials;
  return run(threads, {}, [&] { return Absorbed::read(columns, std::move(data)); });
}

Mask rows_with_information(Index rows, const std::string& family, const std::string& link,
                           const std::vector<Optional<int>>& factors, const Optional<double>& y,
                           const Optional<double>& repeats) {
  const FactorRows data = factor_rows(rows, family, link, factors, y, repeats);
  return run(1, {}, [&] { return outside_idle_levels(data); });
}

Vector absorbed_predictors(const Absorbed& model, const Vector& theta) {
  check_theta(model, theta);
  return run(1, {}, [&] { return in_user_order(model, model.predictors(theta)); });
}

// The residuals of these columns on the factors, under these weights.
RowMatrix swept(const Absorbed& model, const Matrix& columns, const Vector& weight) {
  if (columns.rows() != model.rows() || weight.size() != model.rows()) {
    throw py::value_error("misshapen rows");
  }
  return run(1, {}, [&] {
    const auto& factors = model.absorbed_rows().factors;
    const FactorProjection projection(factors, weight(model.order().head(factors->rows())));
    const RowMatrix sorted = padded(Matrix(columns(model.order(), Eigen::placeholders::all)));
    const RowMatrix residuals = projection.residuals(top_rows(sorted, sorted.rows()));
    return in_user_order(model, RowMatrix(residuals.leftCols(columns.cols())));
  });
}

std::shared_ptr<Profiled> make_profiled(const Absorbed& data, int threads) {
  if (data.absorbed_rows().factors->ways()) throw py::value_error("crossed factors");
  return run(threads, {}, [&] { return Profiled::of(data); });
}

std::shared_ptr<Profiled> uncorrected(const Profiled& model) {
  return model.holding({model.held().family, model.held().start, nullptr});
}

double profiled_dispersion(const Profiled& model) {
  return model.held().corrections ? model.held().corrections->dispersion() : 1;
}

Vector bend_slopes(const Profiled& model, const Vector& eta) {
  Vector slopes(eta.size());
  for_each_tile({0, eta.size()}, [&](Span tile) {
    slice(slopes, tile) = model.held().family->link_shape(slice(eta, tile)).bend_slope;
  });
  return slopes;
}

Solution second_fit(const Solution& first, bool has_dispersion, int threads) {
  if (!dynamic_cast<const Profiled*>(first.problem.get()) || !first.converged()) {
    throw py::value_error("misshapen fit");
  }
  return run(threads, {}, [&] { return fit_corrected(first, has_dispersion); });
}

}  // namespace

void bind_absorbed(py::module_& module) {
  py::classh<Absorbed, GroupedModel>(module, "Absorbed", py::module_local())
      .def(py::init(&make_absorbed), "blocks"_a, "rows"_a, "family"_a, "link"_a, "factors"_a, "y"_a,
           "repeats"_a, "weight"_a, "offset"_a, "has_trials"_a, "threads"_a)
      .def("predictors", absorbed_predictors, "theta"_a)
      .def("swept", swept, "columns"_a, "weight"_a)
      .def("rank", [](const Absorbed& model) {
        return run(1, {}, [&] { return model.absorbed_rows().projection->rank(); });
      });
  module.def("rows_with_information", rows_with_information, "rows"_a, "family"_a, "link"_a,
             "factors"_a, "y"_a, "repeats"_a);

  py::classh<Profiled, Absorbed>(module, "Profiled", py::module_local())
      .def(py::init(&make_profiled), "data"_a, "threads"_a)
      .def("uncorrected", uncorrected)
      .def_property_readonly("alpha",
                             [](const Profiled& model) { return alpha_of(*model.held().family); })
      .def_property_readonly("dispersion", profiled_dispersion)
      .def("bend_slopes", bend_slopes, "eta"_a);
  module.attr("VARIANCE_FOR_FULL_GAIN") = kVarianceForFullGain;
  module.def("fit_corrected", second_fit, "first"_a, "has_dispersion"_a, "threads"_a);
}

}  // namespace steadfit::bindings

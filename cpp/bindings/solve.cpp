#include "bindings/bindings.hpp"
#include "inference/finite_estimate.hpp"
#include "solve/conditioning.hpp"
#include "solve/profile.hpp"

namespace steadfit::bindings {
namespace {

void check_size(const Problem& problem, Index size) {
  if (size != problem.coordinates().size()) throw py::value_error("misshapen coefficients");
}

// The solution, or the columns that are dependent.
std::variant<Solution, std::vector<Index>> fit_model(ModelPtr model, bool firth,
                                                     std::optional<Vector> init, bool known_finite,
                                                     int threads) {
  if (init) check_size(*model, init->size());
  const FitOptions options{firth ? kFirthPenalty : 0, std::move(init), known_finite};
  try {
    return run(threads, {}, [&] { return fit(model, options); });
  } catch (const DependentColumns& dependent) {
    return dependent.columns;
  }
}

RowMatrix limits(const Solution& solution, const Matrix& contrasts, const Vector& z, int threads,
                 const Progress& progress) {
  check_size(*solution.problem, contrasts.rows());
  if (z.size() != contrasts.cols()) throw py::value_error("misshapen cutoffs");
  return run(threads, progress, [&] { return profile_limits(solution, contrasts, z); });
}

// Hypothesis k says that `size` consecutive columns of the contrasts take their values.
Vector ratios(const Solution& solution, const Matrix& contrasts, const Vector& values, Index size,
              int threads, const Progress& progress) {
  check_size(*solution.problem, contrasts.rows());
  if (size < 1 || values.size() != contrasts.cols()) throw py::value_error("misshapen hypotheses");
  std::vector<Constraint> hypotheses;
  for (Index first = 0; first + size <= values.size(); first += size) {
    hypotheses.push_back({contrasts.middleCols(first, size), values.segment(first, size)});
  }
  return run(threads, progress, [&] { return likelihood_ratios(solution, hypotheses); });
}

}  // namespace

void bind_solve(py::module_& module) {
  py::classh<Solution>(module, "Solution", py::module_local())
      .def_property_readonly("model", [](const Solution& s) { return as_model(s.problem); })
      .def_readonly("iterations", &Solution::iterations)
      .def_property_readonly("converged", &Solution::converged)
      .def_property_readonly("reason", [](const Solution& s) { return describe(s.stop); })
      .def_property_readonly("theta", [](const Solution& s) { return s.point.theta; })
      .def_property_readonly("loglik", [](const Solution& s) { return s.point.loglik; })
      .def_property_readonly("coefficients", &Solution::coefficients)
      .def_property_readonly("covariance_root", &Solution::covariance_root)
      .def("proves_finite_estimate", proves_finite_estimate)
      .def("profile_limits", limits, "contrasts"_a, "z"_a, "threads"_a, "progress"_a = py::none())
      .def("likelihood_ratios", ratios, "contrasts"_a, "values"_a, "size"_a, "threads"_a,
           "progress"_a = py::none());

  module.def("fit", fit_model, "model"_a, "firth"_a, "init"_a, "known_finite"_a, "threads"_a);
}

}  // namespace steadfit::bindings

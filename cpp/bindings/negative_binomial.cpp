#include "bindings/bindings.hpp"
#include "models/negative_binomial/shape.hpp"
#include "solve/conditioning.hpp"

namespace steadfit::bindings {
namespace {

// The solution, or the columns that are dependent.
template <class Counts>
std::variant<Solution, std::vector<Index>> fit_counts(const Counts& counts, bool firth,
                                                      std::optional<Vector> init, bool known_finite,
                                                      int threads) {
  if (init && init->size() != counts.size()) throw py::value_error("misshapen coefficients");
  const FitOptions options{firth ? kFirthPenalty : 0, std::move(init), known_finite};
  try {
    return run(threads, {}, [&] { return fit_with_shape(counts, options); });
  } catch (const DependentColumns& dependent) {
    return dependent.columns;
  }
}

}  // namespace

void bind_negative_binomial(py::module_& module) {
  py::classh<NegativeBinomialModel, Glm>(module, "NegativeBinomial", py::module_local())
      .def_property_readonly("alpha", &NegativeBinomialModel::alpha);

  module.def("fit_with_shape", fit_counts<Glm>, "counts"_a, "firth"_a, "init"_a, "known_finite"_a,
             "threads"_a);
  module.def("fit_with_shape", fit_counts<Profiled>, "counts"_a, "firth"_a, "init"_a,
             "known_finite"_a, "threads"_a);
}

}  // namespace steadfit::bindings

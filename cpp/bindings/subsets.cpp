#include "inference/subsets.hpp"

#include "bindings/bindings.hpp"
#include "solve/objective.hpp"

namespace steadfit::bindings {
namespace {

using Row = std::tuple<TermSet, double, double>;

// The terms, log-likelihood and charge of each of the best models, and how many were examined.
std::pair<std::vector<Row>, Index> search(const Model& model, bool firth, const Vector& start,
                                          std::vector<TermSet> of_column,
                                          std::vector<TermSet> needs, double cost, bool penalized,
                                          double observations, Index top, int threads,
                                          const Progress& progress) {
  const Index columns = model.design().cols();
  if (start.size() != columns || Index(of_column.size()) != columns || needs.size() > 63 || top < 1)
    throw py::value_error("misshapen search");
  const Terms terms{std::move(of_column), std::move(needs)};
  const Criterion criterion{cost, penalized, observations};
  const BestSubsets best = run(threads, progress, [&] {
    return best_subsets(model, firth ? kFirthPenalty : 0, start, terms, criterion, top);
  });
  std::vector<Row> rows;
  for (const Subset& subset : best.ranking)
    rows.emplace_back(subset.terms, subset.loglik, subset.charge);
  return {rows, best.examined};
}

}  // namespace

void bind_subsets(py::module_& module) {
  module.def("best_subsets", search, "model"_a, "firth"_a, "start"_a, "of_column"_a, "needs"_a,
             "cost"_a, "penalized"_a, "observations"_a, "top"_a, "threads"_a, "progress"_a);
}

}  // namespace steadfit::bindings

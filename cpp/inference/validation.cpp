#include "inference/validation.hpp"

#include <algorithm>
#include <tuple>

#include "base/counting_sort.hpp"
#include "models/row_order.hpp"
#include "solve/conditioning.hpp"

namespace steadfit {
namespace {

// Ranks from 0. Equal rows can differ in their last digits, so very close values are tied.
Indices prediction_ranks(const Vector& eta) {
  constexpr double kRounding = 1e-12;
  const Index size = eta.size();
  const double least = eta.minCoeff(), range = eta.maxCoeff() - least;
  const double tolerance = kRounding * (std::abs(least) + range);
  Indices rank = Indices::Zero(size);
  if (!(range > tolerance)) return rank;
  const double scale = double(size) / range;
  Buckets sorted = counting_sort(first_integers(size), size + 1,
                                 [&](int i) { return Index((eta[i] - least) * scale); });
  int* const items = sorted.items.data();
  for (Index k = 0; k <= size; ++k) {
    if (sorted.first[k + 1] - sorted.first[k] < 2) continue;
    std::sort(items + sorted.first[k], items + sorted.first[k + 1],
              [&](int a, int b) { return eta[a] < eta[b]; });
  }
  for (Index k = 1; k < size; ++k) {
    rank[items[k]] = rank[items[k - 1]] + (eta[items[k]] - eta[items[k - 1]] > tolerance);
  }
  return rank;
}

// By maximum likelihood, or with Firth's penalty if the predictions separate the outcomes.
double calibration_slope(const ModelPtr& model) {
  const Index last = model->size() - 1;
  try {
    for (const double penalty : {0.0, kFirthPenalty}) {
      const Solution solution = fit(model, {penalty, Vector(Vector::Unit(last + 1, last))});
      if (solution.converged()) return solution.coefficients()[last];
    }
  } catch (const DependentColumns&) {  // the predictions are all the same
  }
  return std::nan("");
}

class Validator {
 public:
  Validator(const Assessor& assessor, const Observed& observed, const Bootstrap& bootstrap)
      : assessor_(assessor),
        event_(in_design_order(assessor.model(), observed.event)),
        weight_(in_design_order(assessor.model(), observed.weight)),
        cuts_(observed.cuts),
        has_whole_strata_(bootstrap.stacked->design().rows() > bootstrap.unit.size()) {
    const auto unknown = [&](Index width) {
      return RowMatrix::Constant(bootstrap.draws + 1, width, std::nan(""));
    };
    result.concordance = result.brier = result.calibration = unknown(2);
    result.group_weight = result.group_excess = unknown(2 * (cuts_.size() + 1));
  }

  // Fills one row of the result. The counts are those of the user's rows.
  void assess(Index k, const Vector& coefficients, const Indices& user_counts) {
    const Model& model = assessor_.model();
    const Vector counts = in_design_order<Vector>(model, user_counts.cast<double>());
    const Vector eta = assessor_.predictor(model.coordinates().from_user() * coefficients);
    if (!eta.allFinite()) return;
    // Pairs lie within strata, so those of a stratum that is drawn twice count twice.
    const Vector in_pairs = has_whole_strata_ ? Vector(counts.cwiseSqrt()) : counts;
    std::tie(result.concordance(k, 0), result.concordance(k, 1)) =
        assessor_.concordances(prediction_ranks(eta), in_pairs);
    const Assessor::Risks risks = assessor_.risks(eta, counts);
    result.calibration(k, 0) = calibration_slope(assessor_.recalibration(eta));
    result.calibration(k, 1) = risks.intercept;
    if (!risks.of_row.size()) return;
    compare(k, risks.of_row, counts);
    if (k > 0) return;
    result.risks = risks.of_row;
    if (model.order().size()) result.risks(model.order()) = risks.of_row;
  }

  Performance result;

 private:
  void compare(Index k, const Vector& risk, const Vector& counts) {
    Eigen::Array2Xd weights = Eigen::Array2Xd::Zero(2, cuts_.size() + 1), excess = weights;
    Eigen::Array2d squares = Eigen::Array2d::Zero();
    for (Index i = 0; i < risk.size(); ++i) {
      const Eigen::Array2d weight(weight_[i] * counts[i], weight_[i]);
      const Index group = (cuts_.array() < risk[i]).count();
      const double error = event_[i] - risk[i];
      weights.col(group) += weight;
      excess.col(group) += weight * error;
      squares += weight * square(error);
    }
    result.brier.row(k) = (squares / weights.rowwise().sum()).transpose();
    result.group_weight.row(k) << weights.row(0), weights.row(1);
    result.group_excess.row(k) << excess.row(0), excess.row(1);
  }

  const Assessor& assessor_;
  const Vector event_, weight_, cuts_;
  const bool has_whole_strata_;
};

}  // namespace

Performance validate(const Assessor& assessor, const Solution& solution, const Bootstrap& bootstrap,
                     const Observed& observed) {
  constexpr double kPasses = 20, kOverhead = 30e3;
  const Vector start = solution.coefficients();
  Validator validator(assessor, observed, bootstrap);
  if (const std::optional<Vector> own = assessor.coefficients(solution)) {
    validator.assess(0, *own, Indices::Ones(bootstrap.unit.size()));
  }
  const auto replicate = [&](Index draw) {
    const Indices counts = bootstrap.counts(draw);
    const ModelPtr sample = bootstrap.sample(counts);
    if (!sample) return;
    const Refit found = refit(sample, solution.penalty, start);
    if (!found.solution.converged()) return;
    if (const std::optional<Vector> kept = assessor.coefficients(found.solution)) {
      Vector coefficients = Vector::Zero(start.size());
      coefficients(found.columns) = *kept;
      validator.assess(draw + 1, coefficients, counts);
    }
  };
  const double time = kOverhead + kPasses * assessor.model().pass_time();
  parallel_for(bootstrap.draws, double(bootstrap.draws) * time, [&](Index draw, int) {
    replicate(draw);
    add_progress(1);
  });
  return std::move(validator.result);
}

}  // namespace steadfit

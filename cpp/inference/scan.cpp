#include "inference/scan.hpp"

#include "inference/sandwich.hpp"
#include "solve/conditioning.hpp"
#include "solve/profile.hpp"

namespace steadfit {
namespace {

// The base model with one more column, on the rows where that is not missing.
struct Extended {
  ModelPtr model;  // null if it cannot be built
  Vector copies;   // in the user's order of its rows
};

Extended extend(const Model& base, const Vector& user_column, const ScanOptions& options) {
  Vector column = in_design_order(base, user_column);
  const auto with_column = [&] {
    return base.with_design(base.design().with_column_added(column));
  };
  if (!std::isnan(column.sum())) return {with_column(), options.copies};

  Indices complete((column.array() == column.array()).count());
  if (!options.may_drop_rows || complete.size() == 0) return {};
  for (int row = 0, found = 0; found < complete.size(); ++row) {
    if (!std::isnan(column[row])) complete[found++] = row;
  }
  // Until its row goes, a missing value stands in as one that cannot mislead the centring.
  const double stand_in = column[complete[0]];
  column = column.array().isNaN().select(stand_in, column);
  return {with_column()->with_rows(complete),
          optional_rows(in_design_order(base, options.copies), complete)};
}

// The factor by which the sandwich multiplies the last coefficient's variance. The root is upper
// triangular, so only the corner of the meat counts. It is NaN if the sandwich needs care.
double sandwich_factor(const Solution& solution, const std::string& kind, const Vector& copies) {
  constexpr double kNearlyEmpty = 1e-6;
  const auto shares = Shares::at(*solution.model, solution.point.theta, solution.point.root);
  const Meat meat = row_meat(*shares, kind, copies, solution.penalty);
  const double corner = meat.value.reverse()(0, 0);
  const bool sound = meat.blind.empty() && corner > kNearlyEmpty * meat.value.trace();
  return sound ? corner : Finding::kUnknown;
}

std::optional<Finding> examine(const Extended& extended, const ScanOptions& options) {
  const auto& [model, copies] = extended;
  if (!model) return std::nullopt;
  const Index size = model->design().cols(), last = size - 1;
  const double extent = model->design().extent()[last];
  Finding finding;
  finding.observations = copies.size() ? copies.sum() : double(model->design().rows());
  const bool in_range = extent >= 1 / options.largest_extent && extent <= options.largest_extent;
  if (!in_range || finding.observations <= double(size)) return std::nullopt;

  Solution solution;
  try {
    solution = fit(model, options.fit);
  } catch (const DependentColumns&) {
    return std::nullopt;
  }
  if (!solution.converged()) return std::nullopt;
  finding.estimate = solution.coefficients()[last];
  finding.se = std::abs(solution.covariance_root()(last, last));
  finding.loglik = solution.point.loglik;

  if (!options.sandwich.empty()) {
    finding.se *= std::sqrt(sandwich_factor(solution, options.sandwich, copies));
    if (std::isnan(finding.se)) return std::nullopt;
  }
  const Matrix contrast = Vector::Unit(size, last);
  if (options.likelihood_ratio) {
    finding.ratio = likelihood_ratios(solution, {Constraint{contrast, Vector::Zero(1)}})[0];
    if (std::isnan(finding.ratio)) return std::nullopt;
  }
  if (options.z) {
    const RowMatrix limits = profile_limits(solution, contrast, *options.z);
    if (limits.hasNaN()) return std::nullopt;
    finding.lower = limits(0, 0);
    finding.upper = limits(0, 1);
  }
  return finding;
}

}  // namespace

std::vector<Finding> scan(const Model& base, Index count, const CandidateReader& read,
                          const ScanOptions& options) {
  const Design& design = base.design();
  const double each = 8 * gram_pass_time(design.rows(), design.width()) + 1e4;
  std::vector<Finding> findings(count);
  parallel_for(count, count * each, [&](Index candidate, int) {
    Vector column(design.rows());
    read(candidate, column);
    if (const std::optional<Finding> finding = examine(extend(base, column, options), options)) {
      findings[candidate] = *finding;
      add_progress(1);
    }
  });
  return findings;
}

}  // namespace steadfit

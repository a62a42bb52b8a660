// The fast route of a scan. One candidate barely moves the base coefficients, so one Taylor model
// of the base fit serves them all. The model adds the candidate's terms to it, and the usual solver
// maximizes the sum. Least squares needs no solver, and no approximation.
#pragma once

#include "inference/scan_candidate.hpp"
#include "inference/scan_error.hpp"
#include "models/model.hpp"
#include "solve/fit.hpp"

namespace steadfit {

// A fit with the candidate less its usual value, in the anchor's coordinates.
struct Approximation {
  Vector theta;       // the base's move, and then the candidate's coefficient
  Vector null_theta;  // the same if that is held at 0
  Matrix root;        // upper triangular, with root · rootᵀ the inverse information
  double loglik;
  double ratio;  // the penalized likelihood ratio
  double error;  // an estimate of that of the coefficient, in standard errors
  // Profile limits, if they were asked for and are as close as an estimate must be.
  double lower = std::nan(""), upper = std::nan("");

  double estimate() const { return theta[theta.size() - 1]; }
  double se() const { return std::abs(root(root.rows() - 1, root.cols() - 1)); }
};

// With g a candidate less its usual value: Σ weight · g · z, padded, and Σ weight · g². For least
// squares also Σ score · g.
struct ColumnSums {
  Vector cross;
  double squares = 0, score = 0;
};

class TaylorFitter {
 public:
  // Nothing if the model has no Taylor model for scans.
  static std::optional<TaylorFitter> around(const Solution& base);

  // What fit() needs of each candidate. Common ones share one pass over the rows.
  std::vector<ColumnSums> sums_of(const std::vector<Candidate*>& candidates) const;

  // Nothing if the solver fails, or if there may be more than one maximum. A cutoff above 0 is the
  // z of profile limits.
  std::optional<Approximation> fit(Candidate& candidate, const ColumnSums& sums,
                                   double cutoff) const;

  // Whether the unpenalized likelihood rises for ever as the candidate's coefficient moves to this
  // side, −1 or 1, through its carriers alone. Nothing if that cannot be told.
  std::optional<bool> diverges(Candidate& candidate, double side, bool base_is_separated) const;

  // The user's coefficients of the base columns, for a θ of an approximation.
  Vector base_coefficients(const Vector& theta, double usual) const;
  const Anchor& anchor() const { return *anchor_; }
  Index size() const { return score_.size(); }
  double penalty() const { return penalty_; }

 private:
  std::optional<Approximation> least_squares(const Candidate& candidate,
                                             const ColumnSums& sums) const;
  std::optional<Approximation> by_carriers(Candidate& candidate, double cutoff) const;
  std::optional<Approximation> by_series(Candidate& candidate, const ColumnSums& sums,
                                         double cutoff) const;
  std::optional<Approximation> maximized(std::shared_ptr<Extension> extension, double extent,
                                         double cutoff) const;
  double error_at(const Extension& extension, const Point& point) const;
  double truncation_at(const Vector& theta, const Matrix& root) const;
  double limit(Penalized& objective, Extension& extension, const Maximum& top, double z) const;
  bool is_common(const Candidate& candidate) const;
  ColumnSums sums_of(const Carriers& carriers) const;
  Vector within_strata(Candidate& candidate) const;

  std::shared_ptr<const Anchor> anchor_;
  std::optional<TaylorModel> taylor_;  // these two are absent for least squares
  std::optional<TruncationError> truncation_;
  double penalty_ = 0, loglik_ = 0, total_weight_ = 0;
  Vector score_, coefficients_;
  Matrix to_user_;
  bool has_intercept_ = false, has_unit_weights_ = false;
};

// An approximation with a larger error, in standard errors, only serves as a start.
constexpr double kLargestScanError = 1e-3;
// In standard errors: an approximation this close shows which maximum is the highest.
constexpr double kLargestGuideError = 0.3;

}  // namespace steadfit

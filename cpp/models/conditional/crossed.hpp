// Conditional logistic regression with further factors, whose effects γ are parameters and are
// penalized, but are of no interest. The solver sees only the slopes θ. Since |I| is |I_γγ| times
// the determinant of the slopes' own information, it is shown the log-likelihood
//
//     l + penalty · log|I_γγ|,    at the γ that maximizes the whole objective for that θ.
//
// So estimates, limits and tests are those of the model with a column for each level.
#pragma once

#include "models/conditional/conditional.hpp"
#include "solve/fit.hpp"

namespace steadfit {

class CrossedConditional final : public GroupedModel {
 public:
  // `joint` is a fit of the same sets, with the levels' columns before those of the design.
  CrossedConditional(DesignPtr design, std::shared_ptr<const Solution> joint);

  const Conditional& whole() const { return static_cast<const Conditional&>(*joint_->problem); }
  ModelPtr whole_model() const { return as_model(joint_->problem); }
  const Solution& joint() const { return *joint_; }
  // The whole model's point for these slopes. It is invalid if γ could not be found.
  Point whole_point(Penalized& objective, const Vector& theta) const;
  Point whole_point(const Vector& theta) const;

  const Grouping& grouping() const override { return whole().grouping(); }
  std::unique_ptr<Likelihood> likelihood() const override;
  Information information_kind() const override { return Information::kObserved; }
  const Solution* unprofiled() const override { return joint_->converged() ? &joint() : nullptr; }
  double pass_time() const override { return whole().pass_time(); }
  ProblemPtr whitened(const Matrix& factor) const override;
  // The solver passes over a sample without information.
  ProblemPtr subsample(const Indices& rows) const override {
    return whole().with_rows(rows.head(1));
  }
  ModelPtr with_design(DesignPtr) const override { refuse_other_data(); }
  ModelPtr with_rows(const Indices&) const override { refuse_other_data(); }

  std::unique_ptr<Shares> shares(const Vector& theta, const Matrix& root) const override;
  CurvatureBound curvature_bound(const Vector&, const Matrix&) const override { return {0, 0}; }
  double minus_twice_loglik(double loglik, double) const override { return -2 * loglik; }
  double dispersion(double, double) const override { return 1; }

 private:
  friend class CrossedLikelihood;
  [[noreturn]] static void refuse_other_data();

  std::shared_ptr<const Solution> joint_;
  Matrix to_whole_;  // from θ to the last of the whole model's parameters
};

}  // namespace steadfit

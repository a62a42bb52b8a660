// Least squares: μ = η and V = 1.
#pragma once

#include "models/glm/glm.hpp"

namespace steadfit {

class Gaussian final : public Family {
 public:
  RowTerms terms(const TileArray& eta, Outcomes y) const override {
    RowTerms terms(eta.size());
    terms.score = y - eta;
    terms.loglik = -0.5 * terms.score.square();
    terms.weight.setOnes();
    terms.slope.setZero();
    return terms;
  }

  TileArray mean(const TileArray& eta) const override { return eta; }
  MeanRange mean_range() const override { return {-kInfinity, kInfinity}; }
  LinkShape link_shape(const TileArray& eta) const override {
    return {TileArray::Zero(eta.size()), TileArray::Zero(eta.size())};
  }
  Information information_kind() const override { return Information::kQuadratic; }
  bool has_constant_weight() const override { return true; }
  std::optional<TileArray> observed_weight(const RowTerms&) const override { return std::nullopt; }

  double start(const GlmOutcome& outcome) const override {
    return outcome.total() / outcome.count() - outcome.mean_offset();
  }

  // The penalty is constant, and so adds no observations.
  SquaredScores squared_scores(const TileArray& eta, Outcomes,
                               const RowTerms& terms) const override {
    return {terms.score.square(), TileArray::Zero(eta.size())};
  }

  // Errors need not be normal, so the test draws signs or permutations of the residuals.
  ResidualLaw null_law(const GlmOutcome&, const Vector&, const Vector&, NullFit&) const override {
    return {};
  }

  CurvatureBound curvature_bound(const Glm&, const Vector&, const Matrix&) const override {
    return {1, 0};
  }

  // n log(residual sum of squares)
  double minus_twice_loglik(double loglik, double observations) const override {
    return observations * std::log(std::max(0.0, -2 * loglik));
  }

  double dispersion(double loglik, double residual_df) const override {
    return -2 * loglik / residual_df;
  }
};

}  // namespace steadfit

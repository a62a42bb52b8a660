// Positive outcomes with a constant coefficient of variation: μ = exp(η) and V = μ².
#pragma once

#include "base/functions.hpp"
#include "base/linalg.hpp"
#include "models/glm/glm.hpp"

namespace steadfit {

class Gamma final : public Family {
 public:
  RowTerms terms(const TileArray& eta, Outcomes y) const override {
    const TileArray log_ratio = log_of(y) - eta;  // log(y/μ)
    const TileArray ratio = bounded_exp(log_ratio);
    RowTerms terms(eta.size());
    terms.loglik = log_ratio - (ratio - 1);
    terms.score = ratio - 1;
    terms.weight.setOnes();
    terms.slope.setZero();
    return terms;
  }

  TileArray mean(const TileArray& eta) const override { return exp_of(eta); }
  MeanRange mean_range() const override { return {0, kInfinity}; }
  LinkShape link_shape(const TileArray& eta) const override { return LinkShape::of_log_link(eta); }
  Information information_kind() const override { return Information::kExpected; }
  bool has_constant_weight() const override { return true; }
  // It is y/μ, which skewed outcomes spread over many decades.
  std::optional<TileArray> observed_weight(const RowTerms& terms) const override {
    return terms.score + terms.weight;
  }

  // The exact estimate, log mean(y / exp(offset)), summed in units of its largest term.
  double start(const GlmOutcome& outcome) const override {
    Eigen::ArrayXd logs = log_of(outcome.y.array());
    if (outcome.offset.size()) logs -= outcome.offset.array();
    const double largest = logs.maxCoeff();
    Eigen::ArrayXd ratios = exp_of(logs - largest);
    if (outcome.weight.size()) ratios *= outcome.weight.array();
    return largest + std::log(ratios.sum() / outcome.count());
  }

  // The penalty is constant, and so adds no observations.
  SquaredScores squared_scores(const TileArray& eta, Outcomes,
                               const RowTerms& terms) const override {
    return {terms.score.square(), TileArray::Zero(eta.size())};
  }

  // Outcomes need not be gamma, so the test draws signs or permutations of the residuals.
  ResidualLaw null_law(const GlmOutcome&, const Vector&, const Vector&, NullFit&) const override {
    return {};
  }

  // A row's observed curvature is y/μ, and falls exponentially with η. The share that
  // is sure is the least eigenvalue of the observed information, relative to the expected.
  CurvatureBound curvature_bound(const Glm& model, const Vector& theta,
                                 const Matrix& root) const override {
    constexpr double kRounding = 1e-8;  // of a product of Gram matrices
    if (theta.size() == 0) return {1, 1};
    const Matrix observed = model.likelihood()->expand(theta, Derivatives::kInformation).curvature;
    const Vector shares = symmetric_eigenvalues(product(root.transpose(), product(observed, root)));
    return {shares.minCoeff() - kRounding * (1 + shares.maxCoeff()), 1};
  }

  // As in R, the shape is k = n / deviance.
  double minus_twice_loglik(double loglik, double n) const override {
    const double shape = n / std::abs(2 * std::min(loglik, 0.0));
    return -2 * (n * log_density_at_mean(shape) - n / 2);
  }

  double dispersion(double loglik, double residual_df) const override {
    return -2 * loglik / residual_df;
  }

 private:
  // k log k − k − log Γ(k). For large k those terms cancel, and Stirling's series takes over.
  static double log_density_at_mean(double k) {
    constexpr double kLargeShape = 100, kTwoPi = 6.283185307179586;
    if (k < kLargeShape) return k * std::log(k) - k - std::log(std::tgamma(k));
    return std::log(k / kTwoPi) / 2 - 1 / (12 * k) + 1 / (360 * k * k * k);
  }
};

}  // namespace steadfit

// Counts: μ = exp(η) and V = μ.
#pragma once

#include "base/functions.hpp"
#include "base/variates.hpp"
#include "models/glm/glm.hpp"

namespace steadfit {

// Negative binomial counts with variance μ + aμ², where a is estimated by moments.
class CountOutcomes {
 public:
  CountOutcomes(const NullFit& null, const Vector& y, const Vector& mean)
      : mean_(mean), weight_(null.weight.cwiseQuotient(mean)) {
    const auto freedom = (1 - null.leverage().array()).eval();
    const auto surplus = (y - mean).array().square() / freedom - mean.array();
    const auto informative = (freedom > kLeastFreedom).eval();
    const double excess = informative.select(surplus, 0.0).sum();
    const double a = excess > 0 ? excess / informative.select(mean.array().square(), 0.0).sum() : 0;
    for (const double mu : mean) counts_.emplace_back(mu, a * mu);
  }

  void operator()(const NullFit&, RandomStream& random, Residuals& drawn) const {
    for (Index i = 0; i < mean_.size(); ++i) {
      drawn.score[i] = weight_[i] * (counts_[i](random) - mean_[i]);
    }
  }

 private:
  Vector mean_, weight_;
  std::vector<CountLaw> counts_;
};

class Poisson final : public Family {
 public:
  RowTerms terms(const TileArray& eta, Outcomes y) const override {
    const TileArray mean = bounded_exp(eta);
    // Written in μ/y, the log-likelihood keeps its digits however large the counts are.
    TileArray ratio(eta.size());
    for (Index i = 0; i < eta.size(); ++i) ratio[i] = mean[i] / (y[i] + (y[i] > 0 ? 0.0 : 1.0));
    const TileArray log_ratio = log_of(ratio) + (eta + kLargestExponent).min(0);
    RowTerms terms(eta.size());
    terms.loglik = where_positive(y, y * (log_ratio - (ratio - 1)), -mean);
    terms.score = y - mean;
    terms.weight = mean;
    terms.slope = mean;
    return terms;
  }

  TileArray mean(const TileArray& eta) const override { return exp_of(eta); }
  MeanRange mean_range() const override { return {0, kInfinity}; }
  LinkShape link_shape(const TileArray& eta) const override { return LinkShape::of_log_link(eta); }
  Information information_kind() const override { return Information::kObserved; }
  bool has_constant_weight() const override { return false; }
  std::optional<TileArray> observed_weight(const RowTerms&) const override { return std::nullopt; }

  // Half an event keeps it finite when there are none.
  double start(const GlmOutcome& outcome) const override {
    return std::log((outcome.total() + 0.5) / (outcome.count() + 1)) - outcome.mean_offset();
  }

  // The penalty adds one event, whose score is 1.
  SquaredScores squared_scores(const TileArray& eta, Outcomes,
                               const RowTerms& terms) const override {
    return {terms.score.square(), TileArray::Ones(eta.size())};
  }

  ResidualLaw null_law(const GlmOutcome& outcome, const Vector& eta, const Vector&,
                       NullFit& null) const override {
    return {CountOutcomes(null, outcome.y, exp_of(eta.array()).max(kLeastWeight))};
  }

  // |dW/dη| = W
  CurvatureBound curvature_bound(const Glm&, const Vector&, const Matrix&) const override {
    return {1, 1};
  }
  double minus_twice_loglik(double loglik, double) const override { return -2 * loglik; }
  double dispersion(double, double) const override { return 1; }
};

}  // namespace steadfit

// Proportions of successes: V = μ(1 − μ), with three links.
#pragma once

#include "base/functions.hpp"
#include "models/glm/families/binomial_outcomes.hpp"
#include "models/glm/glm.hpp"

namespace steadfit {

// What the links share. Each adds its terms, shape, information, rough link and curvature bound.
class Binomial : public Family {
 public:
  // It is the likelihood of a success.
  TileArray mean(const TileArray& eta) const final { return exp_of(terms_if(1, eta).loglik); }
  MeanRange mean_range() const final { return {0, 1}; }
  bool has_constant_weight() const final { return false; }
  std::optional<TileArray> observed_weight(const RowTerms&) const final { return std::nullopt; }

  // Half an event keeps it finite when there are none, or nothing else.
  double start(const GlmOutcome& outcome) const final {
    return rough_link((outcome.total() + 0.5) / (outcome.count() + 1)) - outcome.mean_offset();
  }

  // A row of trials mixes successes with failures, and the penalty adds one of each.
  SquaredScores squared_scores(const TileArray& eta, Outcomes y,
                               const RowTerms& terms) const final {
    // Far in a tail, the bounds on exp() would leave a vast score with a leverage above 0.
    constexpr double kNoWeight = 1e-100;
    const TileArray zero = TileArray::Zero(eta.size());
    const TileArray success = terms_if(1, eta).score.square();
    const TileArray failure = terms_if(0, eta).score.square();
    return {y * success + (1 - y) * failure,
            where_positive(terms.weight - kNoWeight, success + failure, zero)};
  }

  ResidualLaw null_law(const GlmOutcome& outcome, const Vector& eta, const Vector& trials,
                       NullFit& null) const final {
    BinomialScores scores{Vector(eta.size()), Vector(eta.size())};
    for_each_tile({0, eta.size()}, [&](Span tile) {
      slice(scores.at_zero, tile) = outcome.weights(tile) * terms_if(0, slice(eta, tile)).score;
      slice(scores.at_one, tile) = outcome.weights(tile) * terms_if(1, slice(eta, tile)).score;
    });
    if (!trials.size()) return {BinaryOutcomes(scores)};
    const BinomialOutcomes law(scores, trials);
    for (Index i = 0; i < eta.size(); ++i)
      law.pool(null, i, outcome.y[i] * trials[i], null.observed);
    return {law};
  }

  double minus_twice_loglik(double loglik, double) const final { return -2 * loglik; }
  double dispersion(double, double) const final { return 1; }

 protected:
  // An η whose mean is about this.
  virtual double rough_link(double mean) const = 0;

  static double log_odds(double mean) { return std::log(mean / (1 - mean)); }

  // A link, in forms that keep their digits far into both tails.
  struct Link {
    TileArray log_mean;        // log μ
    TileArray log_complement;  // log(1 − μ)
    TileArray rise;            // μ′/μ
    TileArray fall;            // μ′/(1 − μ)
    TileArray bend;            // μ″/μ′
  };

  static RowTerms terms_of(const Link& link, Outcomes y) {
    RowTerms terms(y.size());
    terms.loglik = y * link.log_mean + (1 - y) * link.log_complement;
    terms.score = y * link.rise - (1 - y) * link.fall;
    terms.weight = link.rise * link.fall;
    terms.slope = terms.weight * (2 * link.bend - link.rise + link.fall);
    return terms;
  }

  // Probit and cloglog rows have at least half their expected curvature, and its logarithm falls
  // with a slope that is below 750 until it underflows.
  static constexpr CurvatureBound kThinTailedBound{0.5, 750};

 private:
  RowTerms terms_if(double outcome, const TileArray& eta) const {
    const TileArray y = TileArray::Constant(eta.size(), outcome);
    return terms(eta, {y.data(), y.size()});
  }
};

// μ = 1 / (1 + exp(−η))
class Logit final : public Binomial {
 public:
  // The score is y − μ, W = μ(1 − μ), and its slope is W(1 − 2μ). One kernel finds them all.
  RowTerms terms(const TileArray& eta, Outcomes y) const override {
    RowTerms terms(eta.size());
    kernels.log_logistic(eta.data(), y.data(), eta.size(), terms.loglik.data(), terms.score.data(),
                         terms.weight.data(), terms.slope.data());
    return terms;
  }

  LinkShape link_shape(const TileArray& eta) const override {
    const TileArray risk = mean(eta);
    return {1 - 2 * risk, -2 * risk * (1 - risk)};
  }

  Information information_kind() const override { return Information::kObserved; }
  double rough_link(double mean) const override { return log_odds(mean); }
  // |dW/dη| ≤ W
  CurvatureBound curvature_bound(const Glm&, const Vector&, const Matrix&) const override {
    return {1, 1};
  }
};

// μ = Φ(η)
class Probit final : public Binomial {
 public:
  RowTerms terms(const TileArray& eta, Outcomes y) const override {
    constexpr double kLogRootTwoPi = 0.9189385332046728, kRootHalf = 0.7071067811865476;
    constexpr double kFarTail = 34;  // erfc underflows soon after
    const TileArray x = eta.abs();
    const TileArray log_density = -0.5 * x.square() - kLogRootTwoPi;
    const TileArray density = bounded_exp(log_density);
    const TileArray tail = x.unaryExpr([](double z) { return 0.5 * std::erfc(z * kRootHalf); });
    const TileArray log_bulk = log_of(1 - tail), bulk_ratio = density / (1 - tail);
    TileArray log_tail = log_of(tail), tail_ratio = density / tail;
    for (Index i = 0; i < x.size(); ++i) {
      if (x[i] < kFarTail) continue;
      tail_ratio[i] = far_tail_ratio(x[i]);
      log_tail[i] = log_density[i] - std::log(tail_ratio[i]);
    }
    return terms_of(
        {where_positive(eta, log_bulk, log_tail), where_positive(eta, log_tail, log_bulk),
         where_positive(eta, bulk_ratio, tail_ratio), where_positive(eta, tail_ratio, bulk_ratio),
         -eta},
        y);
  }

  LinkShape link_shape(const TileArray& eta) const override {
    return {-eta, -TileArray::Ones(eta.size())};
  }

  Information information_kind() const override { return Information::kExpected; }
  double rough_link(double mean) const override { return std::asinh(log_odds(mean) / 4.5) * 2.8; }
  CurvatureBound curvature_bound(const Glm&, const Vector&, const Matrix&) const override {
    return kThinTailedBound;
  }

 private:
  // φ(z)/Φ(−z), by Laplace's continued fraction.
  static double far_tail_ratio(double z) {
    double fraction = z;
    for (int k = 8; k > 0; --k) fraction = z + k / fraction;
    return fraction;
  }
};

// μ = 1 − exp(−exp(η))
class Cloglog final : public Binomial {
 public:
  RowTerms terms(const TileArray& eta, Outcomes y) const override {
    const TileArray hazard = hazard_at(eta);
    const TileArray mean = hazard.unaryExpr([](double h) { return -std::expm1(-h); });
    return terms_of({log_of(mean) + (eta + kLargestExponent).min(0), -hazard,
                     hazard * bounded_exp(-hazard) / mean, hazard, 1 - hazard},
                    y);
  }

  LinkShape link_shape(const TileArray& eta) const override {
    const TileArray hazard = hazard_at(eta);
    return {1 - hazard, -hazard};
  }

  Information information_kind() const override { return Information::kExpected; }
  double rough_link(double mean) const override { return std::log(-std::log1p(-mean)); }
  CurvatureBound curvature_bound(const Glm&, const Vector&, const Matrix&) const override {
    return kThinTailedBound;
  }

 private:
  static TileArray hazard_at(const TileArray& eta) {
    return exp_of(eta, -kLargestExponent, kLargestExponent / 4);
  }
};

}  // namespace steadfit

#include "models/negative_binomial/family.hpp"

#include "base/functions.hpp"
#include "models/glm/glm.hpp"

namespace steadfit {
namespace {

// log(ratio), where ratio = 1 + excess and each has been computed without the other.
TileArray log_near_one(const TileArray& ratio, const TileArray& excess) {
  const TileArray is_near = 0.5 - excess.abs();
  const TileArray rounded = where_positive(is_near, 1 + excess, ratio);
  const TileArray lost = (excess - (rounded - 1)) / rounded;
  return log_of(rounded) + where_positive(is_near, lost, TileArray::Zero(ratio.size()));
}

class NegativeBinomial final : public Family {
 public:
  explicit NegativeBinomial(double alpha) : alpha_(alpha) {}

  double alpha() const { return alpha_; }

  // l = y log(μ (1 + αy) / (y (1 + αμ))) − log((1 + αμ) / (1 + αy)) / α
  RowTerms terms(const TileArray& eta, Outcomes y) const override {
    const TileArray mean = bounded_exp(eta);
    const TileArray shrink = (1 + alpha_ * mean).inverse(), own = 1 + alpha_ * y;
    const TileArray inverse_y = where_positive(y, y, TileArray::Ones(eta.size())).inverse();
    RowTerms terms(eta.size());
    terms.score = (y - mean) * shrink;
    terms.weight = mean * shrink;
    terms.slope = terms.weight * shrink;
    const TileArray of_events =
        log_near_one(terms.weight * own * inverse_y, -terms.score * inverse_y) +
        (eta + kLargestExponent).min(0);
    const TileArray of_shape = log_near_one((shrink * own).inverse(), alpha_ * (mean - y) / own) +
                               (eta - kLargestExponent).max(0);
    terms.loglik = y * of_events - of_shape / alpha_;
    return terms;
  }

  TileArray mean(const TileArray& eta) const override { return exp_of(eta); }
  MeanRange mean_range() const override { return {0, kInfinity}; }
  LinkShape link_shape(const TileArray& eta) const override { return LinkShape::of_log_link(eta); }
  Information information_kind() const override { return Information::kExpected; }
  bool has_constant_weight() const override { return false; }
  std::optional<TileArray> observed_weight(const RowTerms&) const override { return std::nullopt; }
  double start(const GlmOutcome& outcome) const override { return poisson_.start(outcome); }

  // The penalty adds one event, whose score is 1 / (1 + αμ).
  SquaredScores squared_scores(const TileArray& eta, Outcomes,
                               const RowTerms& terms) const override {
    return {terms.score.square(), (1 + alpha_ * bounded_exp(eta)).inverse().square()};
  }

  // The test draws signs or permutations of the residuals.
  ResidualLaw null_law(const GlmOutcome&, const Vector&, const Vector&, NullFit&) const override {
    return {};
  }

  // Each submodel has a shape of its own, so nothing at this one bounds it.
  CurvatureBound curvature_bound(const Glm&, const Vector&, const Matrix&) const override {
    return {0, 1};
  }
  double minus_twice_loglik(double loglik, double) const override { return -2 * loglik; }
  double dispersion(double, double) const override { return 1; }

 private:
  const double alpha_;
  const Family& poisson_ = family_named("poisson", "log");
};

}  // namespace

std::shared_ptr<const Family> counts_family(double alpha) {
  if (alpha > 0) return std::make_shared<NegativeBinomial>(alpha);
  return {std::shared_ptr<void>(), &family_named("poisson", "log")};
}

double alpha_of(const Family& counts) {
  const auto* const overdispersed = dynamic_cast<const NegativeBinomial*>(&counts);
  return overdispersed ? overdispersed->alpha() : 0;
}

std::shared_ptr<const GlmOutcome> with_alpha(GlmOutcome counts, double alpha) {
  // An outcome only points to its family, so the two are kept together.
  const auto both = std::make_shared<std::pair<GlmOutcome, std::shared_ptr<const Family>>>(
      std::move(counts), counts_family(alpha));
  both->first.family = both->second.get();
  return {both, &both->first};
}

}  // namespace steadfit

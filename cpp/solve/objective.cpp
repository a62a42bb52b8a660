#include "solve/objective.hpp"

#include "base/linalg.hpp"

namespace steadfit {

Penalized::Penalized(const Model& model, double penalty)
    : Objective(model), likelihood_(model.likelihood()), penalty_(penalty) {}

Penalized::Penalized(const Penalized& other, double penalty)
    : Objective(other.model()), likelihood_(other.likelihood_), penalty_(penalty) {}

Point Penalized::at(const Vector& theta) {
  checkpoint();
  Point point;
  point.theta = theta;
  if (!theta.allFinite()) return point;
  static_cast<Expansion&>(point) = likelihood_->expand(theta, Derivatives::kInformation);
  if (!std::isfinite(point.loglik)) return point;
  const std::optional<Matrix> factor = cholesky(point.information);
  if (!factor) return point;

  point.root = upper_inverse(*factor);
  point.gradient = point.score;
  double value = point.loglik;
  if (penalty_ > 0) {
    const Skew skew = likelihood_->skew(point.root);
    value += penalty_ * 2 * factor->diagonal().array().log().sum();
    point.gradient += penalty_ * skew.trace;
    point.reach = skew.reach;
  } else {  // nothing else needs a second pass, so guess from the columns' extents
    point.reach = model().design().extent().cwiseAbs2().dot(point.root.rowwise().squaredNorm());
  }
  if (std::isfinite(value) && point.gradient.allFinite()) point.value = value;
  return point;
}

Point Frozen::at(const Vector& theta) {
  checkpoint();
  Expansion expansion = likelihood_.expand(theta, Derivatives::kScore);
  if (!std::isfinite(expansion.loglik) || !expansion.score.allFinite()) return {};
  const Vector penalty_gradient = anchor_.gradient - anchor_.score;
  Point point = anchor_;
  point.theta = theta;
  point.value += expansion.loglik - anchor_.loglik + penalty_gradient.dot(theta - anchor_.theta);
  point.gradient = expansion.score + penalty_gradient;
  point.loglik = expansion.loglik;
  point.score = std::move(expansion.score);
  return point;
}

Vector neutral_start(const Model& model) {
  const Design& design = model.design();
  if (!design.has_intercept()) return Vector::Zero(design.cols());
  return Vector::Unit(design.cols(), 0) * (model.neutral_predictor() / design.matrix()(0, 0));
}

}  // namespace steadfit

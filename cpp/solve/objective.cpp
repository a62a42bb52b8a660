#include "solve/objective.hpp"

#include "base/functions.hpp"
#include "base/linalg.hpp"
#include "base/task.hpp"

namespace steadfit {

Vector Point::information_times(const Vector& step) const {
  return levels ? levels->times(information, step) : Vector(information * step);
}

Vector Point::whitened(const Vector& gradient) const {
  return levels ? levels->whitened(root, gradient) : Vector(root.transpose() * gradient);
}

Vector Point::unwhitened(const Vector& whitened) const {
  return levels ? levels->unwhitened(root, whitened) : Vector(root * whitened);
}

Point Point::dense() const {
  Point point = *this;
  point.layout = nullptr;
  if (!levels) return point;
  point.information = levels->dense(information);
  if (valid()) point.root = levels->dense_root(root);
  point.levels = nullptr;
  return point;
}

Penalized Penalized::by_levels(const Problem& problem, double penalty) {
  std::unique_ptr<Likelihood> likelihood = problem.likelihood_by_levels();
  if (!likelihood) likelihood = problem.likelihood();
  return {std::move(likelihood), problem.coordinates(), problem.information_kind(), penalty};
}

std::vector<LevelPeak> Penalized::level_peaks(const Point& point) {
  if (!point.layout || !point.valid() || penalty_ == 0) return {};
  return likelihood_->level_peaks(point.theta, penalty_);
}

Point Penalized::at(const Vector& theta, const Point* nearby) {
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
  if (penalty_ > 0 || point.levels) {
    const PenaltyGradient log_det =
        nearby ? PenaltyGradient{(nearby->gradient - nearby->score) / penalty_,
                                 nearby->predictor_variance}
               : likelihood_->penalty_gradient(point.root);
    value += penalty_ * (2 * factor->diagonal().array().log().sum() + log_det.adjustment);
    if (point.levels) value += penalty_ * log_of(point.levels->weight.array()).sum();
    point.gradient += penalty_ * log_det.trace;
    point.predictor_variance = log_det.predictor_variance;
    point.within_variance = log_det.within_variance;
    point.layout = log_det.layout;
  } else {  // nothing else needs a second pass over the data
    point.predictor_variance = coordinates().rough_predictor_variance(point.root);
  }
  if (std::isfinite(value) && point.gradient.allFinite()) point.value = value;
  return point;
}

Point FixedInformation::at(const Vector& theta) {
  checkpoint();
  Expansion expansion = likelihood_.expand(theta, Derivatives::kScore);
  if (!std::isfinite(expansion.loglik) || !expansion.score.allFinite()) return {};
  const Vector penalty_gradient = anchor_.gradient - anchor_.score;
  Point point = anchor_;
  point.curvature = {};
  point.theta = theta;
  point.value += expansion.loglik - anchor_.loglik + penalty_gradient.dot(theta - anchor_.theta);
  point.gradient = expansion.score + penalty_gradient;
  point.loglik = expansion.loglik;
  point.score = std::move(expansion.score);
  return point;
}

}  // namespace steadfit

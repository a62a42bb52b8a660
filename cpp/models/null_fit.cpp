#include "models/null_fit.hpp"

#include <stdexcept>

#include "base/linalg.hpp"

namespace steadfit {

void NullFit::whiten(const Vector& metric) {
  dual = metric.asDiagonal() * basis;
  const std::optional<Matrix> factor = cholesky(basis.transpose() * dual);
  if (!factor) throw std::invalid_argument("the information is singular at these coefficients");
  basis = basis * upper_inverse(*factor);
  dual = metric.asDiagonal() * basis;
  total_weight = weight.sum();
}

void NullFit::residualize(Eigen::Ref<Vector> column) const {
  for (Index j = 0; j < basis.cols(); ++j) column -= dual.col(j).dot(column) * basis.col(j);
  for (const Span stratum : strata) {
    auto part = slice(column, stratum);
    part -= (slice(shares, stratum) * part).sum();
  }
}

double NullFit::studentizer(const Residuals& residuals) const {
  constexpr double kRoundingNoise = 1e-12;
  if (observations == 0) return 1;
  const double pearson = residuals.score.cwiseAbs2().dot(inverse_weight) + residuals.pooled_pearson;
  double unexplained = pearson;
  for (Index j = 0; j < basis.cols(); ++j) unexplained -= square(basis.col(j).dot(residuals.score));
  return unexplained > kRoundingNoise * pearson ? std::sqrt(observations / unexplained) : 0;
}

double NullFit::typical_variance(const Residuals& residuals) const {
  Vector left = residuals.score;
  for (Index j = 0; j < basis.cols(); ++j) left -= basis.col(j).dot(left) * dual.col(j);
  const double spread = left.squaredNorm() + residuals.pooled_spread;
  return residuals.weight.size() ? spread / residuals.weight.dot(noise_left) : spread;
}

}  // namespace steadfit

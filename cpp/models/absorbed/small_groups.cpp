#include "models/absorbed/small_groups.hpp"

namespace steadfit {
namespace {

constexpr int kMostDispersionSteps = 100;
constexpr double kDispersionError = 1e-13;
constexpr double kLeastFactor = 1e-8;  // or weights that are already tiny would underflow

// For shares, c = μ′/μ + μ′/(1 − μ). Those two differ by κ − ξ, and their product is W.
struct ScoreScale {
  ScoreScale(const GlmOutcome& outcome, const Family& family, const ProfiledRows& rows, Span tile) {
    const LinkShape link = family.link_shape(slice(rows.eta, tile));
    const TileArray weight = slice(rows.weight, tile) / outcome.weights(tile);
    const TileArray kappa = slice(rows.kappa, tile), difference = kappa - link.bend;
    value = (difference.square() + 4 * weight).sqrt();
    kappa_slope = link.bend_slope + kappa * difference + 2 * weight;
  }

  TileArray value, kappa_slope;
};

}  // namespace

SmallGroups::SmallGroups(const AbsorbedRows& data, const Family& family, const ProfiledRows& first,
                         bool has_dispersion)
    : prior_(data.group_weights()) {
  const Grouping& grouping = data.factors->grouping();
  const GlmOutcome& outcome = *data.outcome;
  const Span all{0, grouping.rows()};
  if (has_dispersion) dispersion_ = gamma_dispersion(grouping, first);

  const Vector kappa = first.kappa.cwiseAbs();
  factor_.resize(all.count);
  for (Index group = 0; group < grouping.count(); ++group) {
    const Span own = grouping[group];
    const double total = slice(first.weight, own).sum(), information = total / prior_[group];
    const auto mean = [&](const auto& values) {
      return (slice(first.weight, own) * values).sum() / total;
    };
    const double size = mean(slice(kappa, own)), squared = mean(slice(kappa, own).square());
    const double factor =
        (information + dispersion_ * (size - squared)) / (information + dispersion_ * size);
    slice(factor_, own) = std::max(factor, kLeastFactor);
  }

  if (family.mean_range().highest == kInfinity) return;  // only shares need the gain
  held_share_ = shares_in_groups(grouping, first.weight);
  Vector variance(all.count);  // V = W / c²
  for_each_tile(all, [&](Span tile) {
    const TileArray scale = ScoreScale(outcome, family, first, tile).value;
    slice(held_share_, tile) /= scale;
    slice(variance, tile) = slice(first.weight, tile) / scale.square();
  });
  gain_weight_.resize(grouping.count());
  for (Index group = 0; group < grouping.count(); ++group) {
    const double of_total = slice(variance, grouping[group]).sum();
    gain_weight_[group] = std::min(prior_[group], of_total / kVarianceForFullGain);
  }
}

// The squared Pearson residuals of m gamma outcomes sum to (m − 1) m φ / (m + φ) on average. That
// is concave, so Newton's steps rise to the root.
double SmallGroups::gamma_dispersion(const Grouping& grouping, const ProfiledRows& first) const {
  const double squares = (first.score.array().square() / first.weight.array()).sum();
  Eigen::ArrayXd size(grouping.count());
  for (Index group = 0; group < size.size(); ++group) {
    size[group] = slice(first.weight, grouping[group]).sum() / prior_[group];
  }
  const Eigen::ArrayXd contrasts = prior_.array() * (size - 1);
  double dispersion = 0;
  for (int count = 0; count < kMostDispersionSteps; ++count) {
    const Eigen::ArrayXd kept = size / (size + dispersion);
    const double step =
        (squares - dispersion * (contrasts * kept).sum()) / (contrasts * kept.square()).sum();
    if (!(step > kDispersionError * dispersion)) break;
    dispersion += step;
  }
  return dispersion;
}

void SmallGroups::correct(const AbsorbedRows& data, const Family& family,
                          ProfiledRows& rows) const {
  if (held_share_.size()) add_gain(data, family, rows);
  rows.weight.array() *= factor_.array();
  rows.slope.array() *= factor_.array();
}

// dj/dη = dW/dη + κ j − score · dκ/dη,  dc/dη = κ c
void SmallGroups::add_gain(const AbsorbedRows& data, const Family& family,
                           ProfiledRows& rows) const {
  constexpr double kTimeForARowsGain = 20;
  const Grouping& grouping = data.factors->grouping();
  const std::vector<Span>& runs = data.factors->runs();
  Vector observed_slope(grouping.rows()), covariance(grouping.rows());
  const auto add_run = [&](Index r, int) {
    for_each_tile(grouping.rows_of(runs[r]), [&](Span tile) {
      const ScoreScale scale(*data.outcome, family, rows, tile);
      slice(covariance, tile) = slice(held_share_, tile) * scale.value;
      slice(observed_slope, tile) = slice(rows.slope, tile) +
                                    slice(rows.kappa, tile) * slice(rows.observed, tile) -
                                    slice(rows.score, tile) * scale.kappa_slope;
    });
    double gain = 0;
    for (Index group = runs[r].first; group < runs[r].end(); ++group) {
      const Span own = grouping[group];
      const double weight = gain_weight_[group];
      const double observed = slice(rows.observed, own).sum(), held = slice(covariance, own).sum();
      gain += weight * std::log(std::sqrt(observed / prior_[group]) / held);
      slice(rows.score, own) += weight / (2 * observed) * slice(observed_slope, own) -
                                weight / held * slice(covariance, own) * slice(rows.kappa, own);
    }
    return gain;
  };
  rows.loglik += parallel_sum(runs.size(), kTimeForARowsGain * grouping.rows(), add_run);
}

}  // namespace steadfit

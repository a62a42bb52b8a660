#include "solve/search.hpp"

#include <algorithm>

#include "base/random.hpp"

namespace steadfit {
namespace {

constexpr Tolerance kRoughly{tuning::kRestartDecrement};

Vector random_direction(RandomStream& random, Index size) {
  Vector direction(size);
  for (double& value : direction) value = random.normal();
  return direction;
}

// Searches move the parameters of the point's root. By levels those are the rest, which come first
// in its whitened coordinates, and each level keeps its mean predictor.
Vector in_all_coordinates(const Vector& whitened, const Point& point) {
  Vector all = Vector::Zero(point.theta.size());
  all.head(whitened.size()) = whitened;
  return all;
}

Vector searched_part(const Vector& gradient, const Point& point) {
  return point.whitened(gradient).head(point.root.cols());
}

double squared_distance(const Vector& theta, const Maximum& from) {
  const Vector apart = theta - from.theta();
  return apart.dot(from.point.information_times(apart));
}

class Search {
 public:
  Search(Penalized& objective, const Constraint& constraint, const Tolerance& tolerance,
         Maximum first)
      : objective_(objective), constraint_(constraint), tolerance_(tolerance) {
    maxima_.push_back(std::move(first));
  }

  const Point& best() const { return maxima_.front().point; }
  std::size_t count() const { return maxima_.size(); }
  std::vector<Maximum> release() { return std::move(maxima_); }

  void restart(const Vector& seed) {
    Vector start = constraint_.nearest(seed, best());
    Point point = objective_.at(start);
    for (int retreat = 0; retreat < tuning::kMostRetreats && !point.valid(); ++retreat) {
      point = objective_.at(start = (start + best().theta) / 2);
    }
    Maximum rough = maximize(objective_, std::move(point), constraint_, kRoughly,
                             [this](const Maximum& run) { return heads_for_known(run); });
    if (!rough.converged() || is_known(rough)) return;
    Maximum maximum = maximize(objective_, std::move(rough.point), constraint_, tolerance_);
    if (!maximum.converged() || is_known(maximum)) return;
    const auto lower = std::find_if(maxima_.begin(), maxima_.end(), [&](const Maximum& known) {
      return !known.converged() || outranks(maximum, known);
    });
    maxima_.insert(lower, std::move(maximum));
  }

  Vector maximum_with_penalty(double penalty) {
    Penalized other(objective_, penalty);
    return maximize(other, other.at(best().theta), constraint_, kRoughly).point.theta;
  }

  // The likelihood is concave, so its ascent passes every dip that the penalty makes, such as one
  // for each dose of a series that spans decades. Returns where the objective peaked on the way.
  std::vector<Vector> peaks_towards_the_supremum() {
    using namespace tuning;
    std::vector<Vector> peaks;
    Point point = best();
    bool rising = false;
    for (int evaluations = 0; evaluations < kMostAscentEvaluations;) {
      Vector step = FreeMoves(point, constraint_).solve(point.score);
      const double before = point.loglik, slope = step.dot(point.score);
      if (!(slope > kNoGain)) break;
      // The step shrinks until it gains, and then grows for as long as it does.
      for (; evaluations < kMostAscentEvaluations; ++evaluations) {
        Point next = objective_.at(point.theta + step);
        const bool gains = next.valid() && next.loglik > point.loglik;
        if (!gains && (point.loglik > before || step.dot(point.score) < kNoGain)) break;
        step *= gains ? kAscentGrowth : kAscentShrinkage;
        if (!gains) continue;
        if (rising && next.value < point.value) peaks.push_back(point.theta);
        rising = next.value > point.value;
        point = std::move(next);
        if (step.dot(point.score) <= 0) break;
      }
      ++evaluations;
      if (point.loglik < before + kNoGain) break;
    }
    if (rising) peaks.push_back(point.theta);
    return peaks;
  }

 private:
  // Rounding must not choose between maxima that tie, so the one nearer to no effect wins.
  bool outranks(const Maximum& maximum, const Maximum& other) const {
    if (std::abs(maximum.value() - other.value()) > tuning::kTiedHeight)
      return maximum.value() > other.value();
    const Coordinates& coordinates = objective_.coordinates();
    return coordinates.effect_size(maximum.theta()) < coordinates.effect_size(other.theta());
  }

  bool is_known(const Maximum& maximum) const {
    return std::any_of(maxima_.begin(), maxima_.end(), [&](const Maximum& known) {
      return known.converged() && maximum.value() < known.value() + tuning::kSameHeight &&
             squared_distance(maximum.theta(), known) < square(tuning::kSameDistance);
    });
  }

  // Whether the next step of a run closes in on a known maximum, from a little below it.
  bool heads_for_known(const Maximum& run) const {
    using namespace tuning;
    return std::any_of(maxima_.begin(), maxima_.end(), [&](const Maximum& known) {
      const double gap = known.value() - run.point.value;
      if (!known.converged() || gap < 0 || gap > kBasinDepth) return false;
      const double after = squared_distance(run.theta(), known);
      return after < square(kBasinRadius) &&
             after < square(kClosingIn) * squared_distance(run.point.theta, known);
    });
  }

  Penalized& objective_;
  const Constraint& constraint_;
  const Tolerance& tolerance_;
  std::vector<Maximum> maxima_;
};

// The objective's curvature, relative to the information, in some directions.
struct Curvature {
  Matrix directions;  // orthonormal, in standard errors
  Matrix value;
};

// Differences of the gradient give the curvature in a Krylov space. That has a dimension for each
// direction that the penalty bends in a way of its own, and holds the extreme curvatures.
Curvature curvature_at(Penalized& objective, const Point& point) {
  const Index size = point.root.cols(), most = std::min(size, tuning::kMostDirections);
  const double length = tuning::kProbeLength / std::sqrt(1 + point.predictor_variance);
  RandomStream random(0, 0);
  Matrix basis(size, most), curvature(size, most);
  Vector next = random_direction(random, size).normalized();
  Index count = 0;
  for (; count < most && next.norm() > tuning::kLeastNewDirection / std::sqrt(double(size));
       ++count) {
    basis.col(count) = next.normalized();
    const Point probe = objective.at(
        point.theta + point.unwhitened(in_all_coordinates(length * basis.col(count), point)));
    if (!probe.valid()) return {};
    curvature.col(count) = searched_part(point.gradient - probe.gradient, point) / length;
    next = orthogonal_part(curvature.col(count), basis.leftCols(count + 1));
  }
  return {basis.leftCols(count), basis.leftCols(count).transpose() * curvature.leftCols(count)};
}

// A direction one standard error long in which the objective curves upwards, if there is one.
std::optional<Vector> upward_direction(Penalized& objective, const Point& point) {
  const auto [directions, curvature] = curvature_at(objective, point);
  const Spectrum spectrum = symmetric_spectrum(curvature);
  if (curvature.size() == 0 || spectrum.values[0] > tuning::kSaddleCurvature) return std::nullopt;
  return point.unwhitened(in_all_coordinates(directions * spectrum.vectors.col(0), point));
}

// How many pairs of random restarts to make, given the predictor variance and the maxima so far.
double pairs_wanted(Index size, bool constrained, double variance, double effort,
                    std::size_t maxima) {
  using namespace tuning;
  const double full =
      effort *
      (constrained ? kConstrainedPairs : std::max(kFewestFullPairs, kPairsPerParameter * size));
  if (maxima > 1)
    return std::max(kFewestPairsForSeveral, full * std::min(double(maxima), kMostPairsFactor));
  if (variance > kSmallGroupVariance) return std::max(1.0, kShareForOneMaximum * full);
  const double share =
      (variance - kLeastGroupVariance) / (kSmallGroupVariance - kLeastGroupVariance);
  return effort * std::max(1.0, std::min(size, kMostDirections) * share);
}

}  // namespace

bool may_hide_maxima(Information kind, const Point& point) {
  if (!point.valid()) return false;
  if (kind != Information::kExpected) return point.searched_variance() > tuning::kSearchVariance;
  const double pull = searched_part(point.gradient - point.score, point).norm();
  return point.searched_variance() > tuning::kSearchVarianceOtherLinks ||
         pull > tuning::kSearchPull;
}

// Towards the unpenalized maximum, each such group's predictor falls by 1 a step and log|I| falls
// with it for ever. With an outlier in place of a group, the other rows would end that fall.
bool has_only_empty_groups(Penalized& objective, const Point& point) {
  if (point.searched_variance() > tuning::kEmptyGroupVariance) return false;
  if (!objective.has_observed_information()) return false;
  const Vector step = point.unwhitened(point.whitened(point.score));
  const Point far = objective.at(point.theta + tuning::kEmptyGroupSteps * step);
  const auto penalty_slope = [&](const Point& at) { return (at.gradient - at.score).dot(step); };
  return far.valid() && far.searched_variance() > tuning::kEmptyGroupFarVariance &&
         std::abs(penalty_slope(far) - penalty_slope(point)) < tuning::kEmptyGroupSlopeChange;
}

double search_effort(Penalized& objective, const Vector& theta) {
  const Point point = objective.at(theta);
  const Index bent = point.valid() ? curvature_at(objective, point).directions.cols() : 0;
  if (bent == 0) return 1;
  return std::min(1.0, square(tuning::kDirectionsPerBentOne * double(bent) /
                              double(std::min(point.root.cols(), tuning::kMostDirections))));
}

std::vector<Maximum> search(Penalized& objective, Maximum maximum, const Constraint& constraint,
                            const Tolerance& tolerance, const std::vector<Vector>& seeds,
                            double effort) {
  const bool is_fixed = maximum.point.theta.size() == constraint.values.size();
  const Index size = maximum.point.root.cols();
  const double variance = maximum.point.searched_variance();
  const std::shared_ptr<const LevelLayout> layout = maximum.point.layout;
  Search search(objective, constraint, tolerance, std::move(maximum));
  if (is_fixed) return search.release();

  for (const Vector& seed : seeds) search.restart(seed);
  const Vector before = search.best().theta,
               weak = search.maximum_with_penalty(tuning::kWeakPenalty);
  search.restart(weak);
  search.restart(weak + tuning::kFarSeedFactor * (weak - before));
  for (const Vector& peak : search.peaks_towards_the_supremum()) search.restart(peak);

  const bool constrained = constraint.values.size() > 0;
  const Index searched = layout ? layout->rest.size() : size;
  if (layout && layout->are_linked) {
    effort *= std::min(1.0, square(double(searched + tuning::kFullySearchedLevels) / double(size)));
  }
  RandomStream random(0, 1);
  // The second and third pairs each bring a restart under another penalty.
  for (int pair = 1; pair <= pairs_wanted(searched, constrained, variance, effort, search.count());
       ++pair) {
    if (pair == 2) search.restart(search.maximum_with_penalty(tuning::kMediumPenalty));
    if (pair == 3) search.restart(search.maximum_with_penalty(tuning::kStrongPenalty));
    const double errors = tuning::kRestartDistance * std::exp(2 * random.uniform() - 1);
    const Vector move =
        FreeMoves(search.best(), constraint)
            .move(in_all_coordinates(errors * random_direction(random, size), search.best()));
    for (const double side : {1, -1}) search.restart(search.best().theta + side * move);
  }
  return search.release();
}

double most_gain(const LevelPeak& peak, const Point& from) {
  const double reach = 1 + std::abs(peak.shift) / tuning::kShiftPerVariance;
  const double following = from.layout->are_linked ? tuning::kLinkedGain : from.within_variance;
  return peak.gain + tuning::kPeakGridError + following * reach;
}

Maximum climb_levels(Penalized& objective, Maximum maximum, const Constraint& constraint,
                     const Tolerance& tolerance) {
  for (int round = 0; round < tuning::kMostLevelRounds && maximum.converged(); ++round) {
    const std::vector<LevelPeak> peaks = objective.level_peaks(maximum.point);
    if (peaks.empty()) break;
    const Point first = maximum.point;
    for (const LevelPeak& peak : peaks) {
      if (most_gain(peak, first) < 0) continue;
      Search search(objective, constraint, tolerance, std::move(maximum));
      search.restart(search.best().theta + first.layout->move_to(peak));
      maximum = std::move(search.release().front());
    }
    if (maximum.point.theta == first.theta) break;
  }
  return maximum;
}

Maximum escape_saddle(Penalized& objective, Maximum maximum, const Tolerance& tolerance) {
  for (int escape = 0; escape < tuning::kMostEscapes && maximum.converged(); ++escape) {
    const std::optional<Vector> direction = upward_direction(objective, maximum.point);
    if (!direction) break;
    const Vector theta = maximum.theta(),
                 move = *direction *
                        (tuning::kEscapeLength / std::sqrt(1 + maximum.point.predictor_variance));
    for (const double side : {1, -1}) {
      Maximum other = maximize(objective, objective.at(theta + side * move), {}, tolerance);
      other.iterations += maximum.iterations;
      if (other.converged() && other.value() > maximum.value()) maximum = std::move(other);
    }
  }
  return maximum;
}

}  // namespace steadfit

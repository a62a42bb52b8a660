#include "solve/search.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/random.hpp"

namespace steadfit {
double knob(const char* name, double fallback) {
  const char* v = std::getenv(name);
  return v ? std::atof(v) : fallback;
}
namespace {

constexpr Tolerance kRoughly{1e-3};

Vector random_direction(RandomStream& random, Index size) {
  Vector direction(size);
  for (double& value : direction) value = random.normal();
  return direction;
}

class Search {
 public:
  Search(Penalized& objective, const Constraint& constraint, const Tolerance& tolerance,
         Summit first)
      : objective_(objective), constraint_(constraint), tolerance_(tolerance) {
    summits_.push_back(std::move(first));
  }

  const Point& best() const { return summits_.front().point; }
  std::vector<Summit> release() { return std::move(summits_); }

  void restart(const Vector& seed) {
    Vector start = constraint_.nearest(seed, best());
    Point point = objective_.at(start);
    for (int retreat = 0; retreat < 3 && !point.valid(); ++retreat) {
      point = objective_.at(start = (start + best().theta) / 2);
    }
    Summit rough = climb(objective_, std::move(point), constraint_, kRoughly);
    if (!rough.converged() || is_known(rough)) return;
    Summit summit = climb(objective_, std::move(rough.point), constraint_, tolerance_);
    if (!summit.converged() || is_known(summit)) return;
    const auto lower = std::find_if(summits_.begin(), summits_.end(), [&](const Summit& known) {
      return !known.converged() || known.value() < summit.value();
    });
    summits_.insert(lower, std::move(summit));
  }

  // A weak penalty lets the estimate run far out, past any dip that the full penalty makes.
  void restart_with_weak_penalty() {
    constexpr double kWeakPenalty = 0.02;
    Penalized weak(objective_, kWeakPenalty);
    restart(climb(weak, weak.at(best().theta), constraint_, kRoughly).point.theta);
  }

 private:
  bool is_known(const Summit& summit) const {
    return std::any_of(summits_.begin(), summits_.end(), [&](const Summit& known) {
      const Vector apart = summit.theta() - known.theta();
      return known.converged() && summit.value() < known.value() + 1e-3 &&
             apart.dot(known.point.information * apart) < square(0.1);
    });
  }

  Penalized& objective_;
  const Constraint& constraint_;
  const Tolerance& tolerance_;
  std::vector<Summit> summits_;
};

// A direction one standard error long in which the objective curves upwards, if there is one.
// Differences of the gradient give the curvature in a Krylov space, which is the whole space for
// few coefficients and holds the extreme curvatures for many.
std::optional<Vector> upward_direction(Penalized& objective, const Point& point) {
  constexpr Index kMostDirections = 16;
  const Index size = point.theta.size(), count = std::min(size, kMostDirections);
  const double length = 1e-4 / std::sqrt(1 + point.reach);
  RandomStream random(0, 0);
  Matrix basis(size, count), curvature(size, count);
  for (Index k = 0; k < count; ++k) {
    Vector next = 1e-3 * random_direction(random, size);
    if (k > 0) next += curvature.col(k - 1);
    basis.col(k) = orthogonal_part(next, basis.leftCols(k)).normalized();
    const Point probe = objective.at(point.theta + point.root * (length * basis.col(k)));
    if (!probe.valid()) return std::nullopt;
    curvature.col(k) = point.root.transpose() * (point.gradient - probe.gradient) / length;
  }
  const Spectrum spectrum = symmetric_spectrum(basis.transpose() * curvature);
  if (spectrum.values[0] > -1e-3) return std::nullopt;
  return point.root * (basis * spectrum.vectors.col(0));
}

}  // namespace

bool may_hide_maxima(const Penalized& objective, const Point& point) {
  static const double kTameReach = knob("SF_REACH", 1);
  return objective.penalty() > 0 && point.reach > kTameReach;
}

std::vector<Summit> search(Penalized& objective, Summit summit, const Constraint& constraint,
                           const Tolerance& tolerance, const std::vector<Vector>& seeds) {
  static const int kRandomStarts = int(knob("SF_STARTS", 8));
  static const double kRadius = knob("SF_RADIUS", 2);
  const Index size = summit.point.theta.size();
  Search search(objective, constraint, tolerance, std::move(summit));
  if (size == constraint.values.size()) return search.release();

  for (const Vector& seed : seeds) search.restart(seed);
  search.restart_with_weak_penalty();
  RandomStream random(0, 1);
  for (int k = 0; k < kRandomStarts; k += 2) {
    const Vector direction =
        random_direction(random, size) * (k < 16 ? 1 : 0.25 + 2 * random.uniform());
    const Vector move = FreeMoves(search.best(), constraint).move(kRadius * direction);
    for (const double side : {1, -1}) search.restart(search.best().theta + side * move);
  }
  return search.release();
}

Summit escape_saddle(Penalized& objective, Summit summit, const Tolerance& tolerance) {
  constexpr int kMostEscapes = 8;
  for (int escape = 0; escape < kMostEscapes && summit.converged(); ++escape) {
    const std::optional<Vector> direction = upward_direction(objective, summit.point);
    if (!direction) break;
    const Vector theta = summit.theta(),
                 move = *direction * (0.3 / std::sqrt(1 + summit.point.reach));
    for (const double side : {1, -1}) {
      Summit other = climb(objective, objective.at(theta + side * move), {}, tolerance);
      other.iterations += summit.iterations;
      if (other.converged() && other.value() > summit.value()) summit = std::move(other);
    }
  }
  return summit;
}

}  // namespace steadfit

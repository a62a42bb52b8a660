#include "solve/constrained.hpp"

#include <algorithm>

#include "solve/search.hpp"

namespace steadfit {

Summit ConstrainedSolver::maximize(const Constraint& constraint) {
  const std::optional<Summit> rough = approach(constraint);
  const Vector start = rough ? rough->theta() : constraint.nearest(estimate().theta, estimate());
  Summit summit = climb_from(start, constraint).summit;
  if (!summit.converged()) {
    const Vector neutral = constraint.nearest(neutral_start(exact_.model()), estimate());
    summit = climb_from(neutral, constraint).summit;
  }
  if (!summit.converged()) summit = follow_path(constraint);
  return highest(std::move(summit), constraint);
}

std::optional<Summit> ConstrainedSolver::approach(const Constraint& constraint) {
  if (estimate().reach > 1) return std::nullopt;
  Frozen frozen(exact_, estimate());
  const Vector start = constraint.nearest(estimate().theta, estimate());
  Summit summit = climb(frozen, frozen.at(start), constraint, {1e-2});
  if (!summit.converged()) return std::nullopt;
  return summit;
}

ConstrainedSolver::Local ConstrainedSolver::climb_from(const Vector& start,
                                                       const Constraint& constraint,
                                                       double roughness) {
  Point point = exact_.at(start);
  const double needed = tolerance_at(point).decrement;
  Summit summit = climb(exact_, std::move(point), constraint, {std::max(needed, roughness)});
  const bool settled = roughness <= needed || summit.decrement <= needed;
  return {std::move(summit), settled};
}

Summit ConstrainedSolver::highest(Summit summit, const Constraint& constraint) {
  if (!calls_for_search(summit.point)) return summit;
  std::vector<Vector> seeds{constraint.nearest(estimate().theta, estimate()),
                            constraint.nearest(neutral_start(exact_.model()), estimate())};
  for (const Point& maximum : solution_.lesser_maxima) {
    seeds.push_back(constraint.nearest(maximum.theta, maximum));
  }
  const Tolerance needed = tolerance_at(summit.point);
  return std::move(search(exact_, std::move(summit), constraint, needed, seeds).front());
}

// The quadratic model predicts the last step's gain, to a relative error of about the reach.
Tolerance ConstrainedSolver::tolerance_at(const Point& point) const {
  const bool observed = exact_.model().information_kind() != Information::kExpected;
  const double reach = std::max(estimate().reach, point.reach);
  return {std::clamp(1e-7 / reach, 1e-10, observed ? 1e-4 : 1e-7)};
}

// The estimate has been searched around already. In large data most constraints leave its
// uncertain rows as they were, and so cannot have made a new maximum.
bool ConstrainedSolver::calls_for_search(const Point& point) const {
  if (!point.valid()) return false;
  if (!solution_.lesser_maxima.empty()) return true;
  if (!may_hide_maxima(exact_, point) && !may_hide_maxima(exact_, estimate())) return false;
  const bool changed = std::abs(std::log(point.reach / estimate().reach)) > 0.3;
  return changed || search_effort(exact_.model().design()) == 1;
}

// Where a jump lands on a point that cannot be evaluated, moves the constraint there in stages.
Summit ConstrainedSolver::follow_path(const Constraint& constraint) {
  constexpr int kMostStages = 100;
  const Vector origin = constraint.normals.transpose() * estimate().theta;
  Point last = estimate();
  double done = 0, stride = 0.25;
  for (int stage = 0; stage < kMostStages && stride > 1e-9; ++stage) {
    const double part = std::min(1.0, done + stride);
    const Constraint partial{constraint.normals, origin + part * (constraint.values - origin)};
    Summit summit =
        climb_from(partial.nearest(last.theta, last), partial, part < 1 ? 1e-3 : 0).summit;
    if (!summit.converged()) {
      stride /= 4;
      continue;
    }
    if (part == 1) return summit;
    last = std::move(summit.point);
    done = part;
    stride *= 2;
  }
  return {};
}

}  // namespace steadfit

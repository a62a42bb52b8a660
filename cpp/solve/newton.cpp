#include "solve/newton.hpp"

#include <algorithm>
#include <deque>

#include "solve/conditioning.hpp"

namespace steadfit {
namespace {

constexpr int kMostIterations = 400;

// What recent steps revealed about curvature beyond the information, applied as in L-BFGS.
class Secants {
 public:
  void learn(const Objective& objective, const Point& from, const Point& to) {
    constexpr std::size_t kMostPairs = 12;
    const Vector step = to.theta - from.theta;
    const Vector before = from.information * step, after = to.information * step;
    // Where the information itself changes much, its change would swamp the lesson.
    if (std::abs(step.dot(after - before)) > 0.4 * step.dot(after)) return pairs_.clear();
    if (pairs_.size() == kMostPairs) pairs_.pop_back();
    // Where the score's fall is all the information's doing, it is exact, unlike the trapezoid.
    const Vector explained = objective.has_observed_information() && to.is_mild()
                                 ? Vector(from.score - to.score)
                                 : (before + after) / 2;
    pairs_.push_front({step, from.gradient - to.gradient - explained, {}, 0, 0});
  }

  bool forget() { return !std::exchange(pairs_, {}).empty(); }

  Vector newton_step(const Point& point, const Constraint& constraint) {
    Vector gradient = point.gradient;
    double stiffness = 1;  // what the steps showed on average is assumed in all other directions
    for (Pair& pair : pairs_) {
      pair.change.noalias() = point.information * pair.step;
      const double expected = pair.step.dot(pair.change), excess = pair.step.dot(pair.excess);
      // Powell's damping keeps the curvature positive where the objective is not concave.
      pair.change += (excess < -0.9 * expected ? -0.9 * expected / excess : 1.0) * pair.excess;
      pair.scale = 1 / pair.step.dot(pair.change);
      if (point.is_mild()) stiffness += std::clamp(excess / expected, -0.5, 1.0) / pairs_.size();
      pair.weight = pair.scale * pair.step.dot(gradient);
      gradient -= pair.weight * pair.change;
    }
    Vector step = FreeMoves(point, constraint).solve(gradient) / stiffness;
    for (auto pair = pairs_.rbegin(); pair != pairs_.rend(); ++pair) {
      step += (pair->weight - pair->scale * pair->change.dot(step)) * pair->step;
    }
    return step;
  }

 private:
  struct Pair {
    Vector step;
    Vector excess;  // the gradient's fall along the step, less what the information explains
    Vector change;
    double scale, weight;
  };
  std::deque<Pair> pairs_;  // newest first
};

// A bound on how far a step moves any linear predictor.
double largest_move(const Objective& objective, const Vector& step) {
  return objective.model().design().extent().dot(step.cwiseAbs());
}

// Whether an exact step loses no more than three digits to collinearity, or to a fit so close that
// the remaining log-likelihood is a difference of large numbers.
bool keeps_its_digits(const Point& point, double decrement) {
  const double remaining = -point.loglik - decrement / 2;
  return variance_inflation(point) * -point.loglik < 1e3 * remaining;
}

// A point that is sufficiently higher along the step, or an invalid one.
Point line_search(Objective& objective, const Point& from, const Vector& step, double slope) {
  constexpr int kMostTrials = 30;
  const double size = largest_move(objective, from.theta);
  const double rounding = 1e-13 * (100 + std::abs(from.value) + 10 * size);
  const double prudent = (10 + size) / largest_move(objective, step);
  double length = 1;
  for (int trial = 0; trial < kMostTrials; ++trial) {
    Point to = objective.at(from.theta + length * step);
    const double gain = to.value - from.value;
    if (gain >= 0.05 * length * slope - rounding) {
      // Where the objective is flatter than the model of it, go on while it still rises steeply.
      while (trial == 0 && length < 1e3 && slope > 1e3 * rounding &&
             to.gradient.dot(step) > 0.75 * slope) {
        Point further = objective.at(from.theta + (length *= 3) * step);
        if (!(further.value > to.value)) break;
        to = std::move(further);
      }
      return to;
    }
    if (length * slope < rounding) break;
    const double parabola_top = 0.5 * length * slope / (length * slope - gain);
    length = std::min(length * std::clamp(parabola_top, 0.1, 0.5), prudent);
  }
  return {};
}

}  // namespace

const char* describe(Stop stop) {
  switch (stop) {
    case Stop::kConverged:
      return "it converged";
    case Stop::kInvalidStart:
      return "the likelihood overflows or has no curvature at the starting values";
    case Stop::kDiverging:
      return "the estimate grows without bound";
    case Stop::kNoAscent:
      return "no step raises the likelihood, although its gradient is not zero";
    case Stop::kIterationLimit:
      break;
  }
  return "it was still moving at the iteration limit";
}

Point Summit::top() const {
  Point top = point;
  const Vector fall = point.information * step;
  top.theta += step;
  top.value = value();
  top.loglik += step.dot(point.score - fall / 2);
  top.score -= fall;
  top.gradient -= fall;
  return top;
}

Summit climb(Objective& objective, Point start, const Constraint& constraint,
             const Tolerance& tolerance) {
  Summit summit{std::move(start), {}};
  Point& point = summit.point;
  summit.step.setZero(point.theta.size());
  if (!point.valid()) return summit;
  const auto stopped = [&](Stop why) {
    summit.stop = why;
    return std::move(summit);
  };
  const bool quadratic = objective.model().information_kind() == Information::kConstant;

  Secants secants;
  for (double previous = kInfinity; summit.iterations < kMostIterations; ++summit.iterations) {
    if (point.reach > tolerance.reach) return stopped(Stop::kDiverging);
    summit.step = secants.newton_step(point, constraint);
    // A constraint leaves the gradient large, so its product with a tiny step is mostly rounding.
    const double slope = summit.step.dot(point.gradient);
    const double length = summit.step.dot(point.information * summit.step);
    const double decrement = summit.decrement = std::max(slope, length / 10);

    // Either bounds the move; the second is sharper in many dimensions. Huge linear predictors have
    // larger rounding errors, and so cannot settle as closely.
    const double move =
        std::min(largest_move(objective, summit.step), std::sqrt(length * point.reach)) /
        std::max(1.0, largest_move(objective, point.theta) / 100);
    const bool near = move < std::max(1e-3, tolerance.move);
    if (decrement <= tolerance.decrement && move <= tolerance.move)
      return stopped(Stop::kConverged);
    if (near && decrement < 1e-11 && decrement > previous / 2) return stopped(Stop::kConverged);

    if (quadratic) {  // one step is exact, and the next removes its rounding error
      if (summit.iterations == 1 || keeps_its_digits(point, decrement)) {
        summit.iterations = 1;
        return stopped(Stop::kConverged);
      }
      point = objective.at(summit.theta());
      if (!point.valid()) return stopped(Stop::kNoAscent);
      continue;
    }
    Point next = line_search(objective, point, summit.step, decrement);
    if (next.valid()) {
      secants.learn(objective, point, next);
      point = std::move(next);
      previous = decrement;
    } else if (!secants.forget()) {  // only rounding error can excuse this
      return stopped(near && decrement < 1e-8 ? Stop::kConverged : Stop::kNoAscent);
    }
  }
  return stopped(Stop::kIterationLimit);
}

}  // namespace steadfit

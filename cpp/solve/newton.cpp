#include "solve/newton.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include "solve/conditioning.hpp"

namespace steadfit {
namespace {

// What recent steps revealed about curvature beyond the information, applied as in L-BFGS.
class Secants {
 public:
  void learn(const Objective& objective, const Point& from, const Point& to) {
    const Vector step = to.theta - from.theta;
    const Vector before = from.information_times(step), after = to.information_times(step);
    if (std::abs(step.dot(after - before)) > tuning::kMostInformationChange * step.dot(after))
      return pairs_.clear();
    if (pairs_.size() == tuning::kMostSecantPairs) pairs_.pop_back();
    // The information's part of the gradient's fall: exactly if it is observed, else by trapezoid.
    const Vector explained = objective.has_observed_information() && to.has_mild_penalty()
                                 ? Vector(from.score - to.score)
                                 : (before + after) / 2;
    pairs_.push_front({step, from.gradient - to.gradient - explained, {}, 0, 0});
  }

  bool forget() { return !std::exchange(pairs_, {}).empty(); }

  Vector newton_step(const Point& point, const Constraint& constraint) {
    Vector gradient = point.gradient;
    double curvature_factor = 1;  // the pairs' mean, which is assumed in all other directions
    for (Pair& pair : pairs_) {
      pair.change = point.information_times(pair.step);
      const double expected = pair.step.dot(pair.change), excess = pair.step.dot(pair.excess);
      const double least = -tuning::kMostCurvatureRemoved * expected;
      pair.change += (excess < least ? least / excess : 1.0) * pair.excess;
      pair.scale = 1 / pair.step.dot(pair.change);
      if (point.has_mild_penalty()) {
        curvature_factor +=
            std::clamp(excess / expected, tuning::kLeastAssumedExcess, tuning::kMostAssumedExcess) /
            pairs_.size();
      }
      pair.weight = pair.scale * pair.step.dot(gradient);
      gradient -= pair.weight * pair.change;
    }
    Vector step = FreeMoves(point, constraint).solve(gradient) / curvature_factor;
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

// Replaces a short step by the exact Newton step, if the point has its exact curvature.
bool refine_step(const Point& point, const Constraint& constraint, Vector& step) {
  if (!point.curvature.size() || step.dot(point.gradient) > tuning::kExactCurvatureDecrement)
    return false;
  const std::optional<Matrix> factor =
      cholesky(point.curvature + tuning::kCurvatureRidge * point.information);
  if (!factor) return false;
  Point exact;
  exact.root = upper_inverse(*factor);
  step = FreeMoves(exact, constraint).solve(point.gradient);
  return true;
}

// A point that is sufficiently higher along the step, or an invalid one.
Point line_search(Objective& objective, const Point& from, const Vector& step, double slope) {
  using namespace tuning;
  const double size = objective.coordinates().largest_move(from.theta);
  const double rounding =
      kValueRounding * (kValueFloor + std::abs(from.value) + kRoundingPerPredictor * size);
  const double safe_length = (kSafeMove + size) / objective.coordinates().largest_move(step);
  double length = 1;
  for (int trial = 0; trial < kMostTrials; ++trial) {
    Point to = objective.at(from.theta + length * step);
    const double gain = to.value - from.value;
    if (gain >= kSufficientGain * length * slope - rounding) {
      // Where the objective is flatter than the model of it, go on while it still rises steeply.
      while (trial == 0 && length < kLongestStep && slope > kSlopeAboveRounding * rounding &&
             to.gradient.dot(step) > kSteepSlope * slope) {
        Point further = objective.at(from.theta + (length *= kStepGrowth) * step);
        if (!(further.value > to.value)) break;
        to = std::move(further);
      }
      return to;
    }
    if (length * slope < rounding) break;
    const double parabola_top = 0.5 * length * slope / (length * slope - gain);
    length =
        std::min(length * std::clamp(parabola_top, kLeastBacktrack, kMostBacktrack), safe_length);
  }
  return {};
}

// The size of the next step, in the two measures of a Tolerance.
struct StepSize {
  double decrement, move;

  StepSize(const Coordinates& coordinates, const Point& point, const Vector& step, bool is_exact) {
    const double squared_length = step.dot(point.information_times(step));
    const double bend = is_exact ? step.dot(point.curvature * step) : squared_length;
    decrement = std::max(step.dot(point.gradient), bend / tuning::kLengthPerDecrement);
    // Either bounds the move; the second is sharper in many dimensions.
    move = std::min(coordinates.largest_move(step),
                    std::sqrt(squared_length * point.predictor_variance)) /
           std::max(1.0, coordinates.largest_move(point.theta) / tuning::kLargePredictor);
  }

  bool moves_little(const Tolerance& tolerance) const {
    return move < std::max(tuning::kSmallMove, tolerance.move);
  }
};

// The stopping rules.

bool seems_to_diverge(const Point& point, const Tolerance& tolerance) {
  return point.predictor_variance > tolerance.predictor_variance;
}

bool meets_tolerance(const StepSize& size, const Tolerance& tolerance) {
  return size.decrement <= tolerance.decrement && size.move <= tolerance.move;
}

bool has_reached_rounding_noise(const StepSize& size, double last_decrement,
                                const Tolerance& tolerance) {
  return size.moves_little(tolerance) && size.decrement < tuning::kNoiseDecrement &&
         size.decrement > tuning::kLeastProgress * last_decrement;
}

// After a line search has failed.
bool gain_is_lost_in_rounding(const StepSize& size, const Tolerance& tolerance) {
  return size.moves_little(tolerance) && size.decrement < tuning::kInvisibleDecrement;
}

// One step solves a quadratic. A second removes its rounding error, if it lost digits to
// collinearity or to a fit so close that the remaining log-likelihood is a difference of large
// numbers.
bool solves_quadratic(const Point& point, const StepSize& size, int steps_taken) {
  const double remaining = -point.loglik - size.decrement / 2;
  return steps_taken == 1 ||
         variance_inflation(point) * -point.loglik < tuning::kMostAmplification * remaining;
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
    case Stop::kAbandoned:
      return "it was abandoned";
    case Stop::kIterationLimit:
      break;
  }
  return "it was still moving at the iteration limit";
}

Point Maximum::after_step() const {
  Point next = point;
  const Vector fall = point.information_times(step);
  next.theta += step;
  next.value = value();
  next.loglik += step.dot(point.score - fall / 2);
  next.score -= fall;
  next.gradient -= fall;
  return next;
}

Maximum maximize(Objective& objective, Point start, const Constraint& constraint,
                 const Tolerance& tolerance,
                 const std::function<bool(const Maximum&)>& is_pointless) {
  Maximum maximum{std::move(start), {}};
  Point& point = maximum.point;
  maximum.step.setZero(point.theta.size());
  if (!point.valid()) return maximum;
  const auto stopped = [&](Stop why) {
    maximum.stop = why;
    return std::move(maximum);
  };

  Secants secants;
  double last_decrement = kInfinity;
  for (; maximum.iterations < tuning::kMostIterations; ++maximum.iterations) {
    if (seems_to_diverge(point, tolerance)) return stopped(Stop::kDiverging);
    maximum.step = secants.newton_step(point, constraint);
    const bool is_exact = refine_step(point, constraint, maximum.step);
    const StepSize size(objective.coordinates(), point, maximum.step, is_exact);
    maximum.decrement = size.decrement;
    if (meets_tolerance(size, tolerance) ||
        has_reached_rounding_noise(size, last_decrement, tolerance)) {
      return stopped(Stop::kConverged);
    }
    if (is_pointless && is_pointless(maximum)) return stopped(Stop::kAbandoned);

    if (objective.information_kind() == Information::kQuadratic) {
      if (solves_quadratic(point, size, maximum.iterations)) {
        maximum.iterations = 1;
        return stopped(Stop::kConverged);
      }
      point = objective.at(maximum.theta());
      if (!point.valid()) return stopped(Stop::kNoAscent);
      continue;
    }
    Point next = line_search(objective, point, maximum.step, size.decrement);
    if (next.valid()) {
      secants.learn(objective, point, next);
      point = std::move(next);
      last_decrement = size.decrement;
    } else if (!secants.forget()) {
      return stopped(gain_is_lost_in_rounding(size, tolerance) ? Stop::kConverged
                                                               : Stop::kNoAscent);
    }
  }
  return stopped(Stop::kIterationLimit);
}

}  // namespace steadfit

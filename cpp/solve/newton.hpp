// The one solver: Newton's method on the information, with secant corrections for the curvature
// that the information lacks (the penalty's, and that of a link that is not canonical).
#pragma once

#include <functional>

#include "solve/constraint.hpp"

namespace steadfit {

enum class Stop { kConverged, kInvalidStart, kDiverging, kNoAscent, kAbandoned, kIterationLimit };

const char* describe(Stop stop);

struct Tolerance {
  // On the Newton decrement: the squared length of the next step, in standard errors.
  double decrement;
  // On the most that the next step could change any linear predictor.
  double move = kInfinity;
  // Give up when a point's passes this: the estimate may be infinite.
  double predictor_variance = kInfinity;
};

// Where Newton's method stopped. It is a local maximum if it converged.
struct Maximum {
  Point point;  // the last one evaluated
  Vector step;  // the next one, which is too small to need evaluating
  double decrement = 0;
  int iterations = 0;
  Stop stop = Stop::kInvalidStart;

  bool converged() const { return stop == Stop::kConverged; }
  Vector theta() const { return point.theta + step; }
  double value() const { return converged() ? point.value + decrement / 2 : point.value; }
  // The point after the step, from the quadratic model.
  Point after_step() const;
};

// Goes from a point that satisfies the constraint to a local maximum within it. It asks
// `is_pointless`, if given, before each step.
Maximum maximize(Objective& objective, Point start, const Constraint& constraint,
                 const Tolerance& tolerance,
                 const std::function<bool(const Maximum&)>& is_pointless = {});

}  // namespace steadfit

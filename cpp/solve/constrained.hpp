// Maxima under a constraint, found from what is known at the estimate.
#pragma once

#include <optional>

#include "solve/fit.hpp"

namespace steadfit {

// It owns a workspace, so use one for each thread.
class ConstrainedSolver {
 public:
  explicit ConstrainedSolver(const Solution& solution)
      : solution_(solution), exact_(*solution.model, solution.penalty) {}

  const Solution& solution() const { return solution_; }
  const Point& estimate() const { return solution_.point; }

  // The highest maximum within the constraint.
  Summit maximize(const Constraint& constraint);

  // A rough maximum from O(np) steps, where the estimate's information can stand in for the exact.
  std::optional<Summit> approach(const Constraint& constraint);

  struct Local {
    Summit summit;
    bool settled;  // whether its value is accurate enough to report
  };
  // The nearest maximum. A positive `roughness` is a decrement at which it may stop early.
  Local climb_from(const Vector& start, const Constraint& constraint, double roughness = 0);

  // The summit, or a higher one if the data call for a search and it finds one.
  Summit highest(Summit summit, const Constraint& constraint);

 private:
  Tolerance tolerance_at(const Point& point) const;
  bool calls_for_search(const Point& point) const;
  Summit follow_path(const Constraint& constraint);

  const Solution& solution_;
  Penalized exact_;
};

}  // namespace steadfit

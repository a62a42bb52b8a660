// A proof that the likelihood has a maximum, which needs no pass over the data (Bach 2010).
//
// Let one standard error in any direction move no linear predictor by more than r. Along each ray
// from a point, the curvature that the model is sure to keep then takes share / (decay · r) off the
// slope of l. If that exceeds the length of the whitened score, l falls in the end on every ray.
#pragma once

#include "models/model.hpp"
#include "solve/fit.hpp"

namespace steadfit {

// False proves nothing.
inline bool proves_finite_estimate(const Solution& solution) {
  // Separated data can come near to equality, and the score is only as exact as the solution.
  constexpr double kMargin = 2, kScoreError = 1e-3;
  const Point& point = solution.point;
  const auto [share, decay] = as_model(solution.problem)->curvature_bound(point.theta, point.root);
  double squared_reach = 0;
  for (Index k = 0; k < point.root.cols(); ++k) {
    squared_reach += square(solution.problem->coordinates().largest_move(point.root.col(k)));
  }
  const double slope = point.whitened(point.score).norm() + kScoreError;
  return kMargin * slope * decay * std::sqrt(squared_reach) < share;
}

}  // namespace steadfit

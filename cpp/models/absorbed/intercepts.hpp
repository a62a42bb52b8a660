// The intercepts of one factor's groups in any GLM, given the rest of its linear predictor.
#pragma once

#include "base/factors.hpp"
#include "models/glm/glm.hpp"

namespace steadfit {

Vector shares_in_groups(const Grouping& grouping, Vector weight);

// Each search starts where a weighted mean of its group's predictors is that of an earlier fit.
// Starting from the last evaluation would make the bits depend on the threads.
struct InterceptStart {
  Vector eta;
  Vector share;  // of its group's weight
};

// The weighted terms of the rows that are in a group, at the best intercepts.
struct ProfiledRows {
  Vector eta;  // this one covers all rows
  Vector score, weight, slope;
  Vector observed;  // −d²l/dη² = W − κ · score
  Vector kappa;     // κ = d log(μ′/V)/dη, unweighted. It is 0 for a canonical link
  double loglik;

  std::shared_ptr<const InterceptStart> as_start(const Grouping& grouping) const;
  // Turns derivatives in η into those that let each intercept follow its group's other terms.
  void follow_intercepts(const Grouping& grouping, Vector& derivatives) const;
};

// It is nothing if some intercept cannot be found. The rows are in the order of the grouping.
std::optional<ProfiledRows> add_intercepts(const Factors& factors, const Family& family,
                                           const GlmOutcome& outcome, const InterceptStart& start,
                                           Vector eta);

}  // namespace steadfit

// Aalen and Johansen's curves, which without competing events are Kaplan and Meier's.
#pragma once

#include "inference/follow_up.hpp"

namespace steadfit {

// A curve at one time.
struct CurveStep {
  double time;  // as a rank
  double at_risk, events;
  double events_so_far;
  double before, free;  // the chance of no event of either kind, before the time and after it
  double rise;          // in the cumulative incidence
  double spared, se;    // the chance of not having had the event, and its standard error
  // The delta method's weights, with which a variance is Σ own − 2 cross·B + later·B². B is what
  // the later events add to the incidence, or to the area under it.
  double own, cross, later;
};

// For each group: a step for the time −1, and one for each time at which a row starts or stops.
std::vector<std::vector<CurveStep>> product_limits(const FollowUp& rows, const Indices& group);

// Each group's events less those expected, added up over the strata, and their covariance.
struct GroupScores {
  Vector score;
  Matrix variance;
};

// The log-rank test of equal hazards, or with competing events Gray's (1988) of equal incidence.
GroupScores compare_curves(const FollowUp& rows, const Indices& group, const Indices& stratum);

}  // namespace steadfit

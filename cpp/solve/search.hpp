// The penalized likelihood is not concave. Where the penalty's curvature can rival the
// information, a climb may end at a saddle or below the highest maximum, so these look further.
#pragma once

#include "solve/newton.hpp"

namespace steadfit {

// Whether the data leave room for another maximum near this point.
bool may_hide_maxima(const Penalized& objective, const Point& point);

// Whether a maximum owes its reach only to sizeable groups without events, which hide no other.
bool has_only_empty_groups(Penalized& objective, const Point& point);

// 1 for small data, which get every restart. Large data get this share of the random ones.
double search_effort(const Design& design);

// Restarts from the seeds, from a weakly penalized fit and from points around the summit. Returns
// the distinct maxima within the constraint, highest first, each to the given tolerance.
std::vector<Summit> search(Penalized& objective, Summit summit, const Constraint& constraint,
                           const Tolerance& tolerance, const std::vector<Vector>& seeds);

// The summit if it is a true maximum, or else the one reached by stepping off the saddle.
Summit escape_saddle(Penalized& objective, Summit summit, const Tolerance& tolerance);

}  // namespace steadfit

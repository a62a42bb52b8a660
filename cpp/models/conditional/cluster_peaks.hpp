// Other peaks of the penalized conditional likelihood, along the effects of sparse levels.
//
// Sets compare levels only with each other. So the data may hold a cluster of levels firmly
// together, and yet tie it to the others by only a few sets. Shifting the cluster changes just
// those, each as it would a row or two of a logistic model, so it is scanned as a single level of
// one is (glm/level_peaks.hpp).
#pragma once

#include "models/conditional/conditional.hpp"

namespace steadfit {

// The levels are sparse columns of 0s and 1s, and `covariance` is the inverse information at θ.
std::vector<LevelPeak> cluster_peaks(const Conditional& model, const LevelLayout& layout,
                                     const Vector& theta, const Matrix& covariance, double penalty);

}  // namespace steadfit

// The effects of factors in a Poisson model, given the rest of its linear predictor.
#pragma once

#include "base/factor_projection.hpp"
#include "models/glm/glm.hpp"

namespace steadfit {

struct CountFit {
  std::shared_ptr<const FactorProjection> projection;  // under the working weights; null on failure
  double unsettled = 0;  // an empty row of less weight may still have been on its way to 0
};

// Adds to η the effects that maximize the likelihood. The rows are in the order of the factors'
// grouping.
CountFit add_count_effects(const std::shared_ptr<const Factors>& factors, const GlmOutcome& outcome,
                           Vector& eta);

}  // namespace steadfit

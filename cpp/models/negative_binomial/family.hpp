// Overdispersed counts at a given α, the inverse of the shape: μ = exp(η) and V = μ + αμ².
#pragma once

#include "models/glm/family.hpp"

namespace steadfit {

// With α = 0 it is the Poisson family itself.
std::shared_ptr<const Family> counts_family(double alpha);
double alpha_of(const Family& counts);
// These counts with that family.
std::shared_ptr<const GlmOutcome> with_alpha(GlmOutcome counts, double alpha);

}  // namespace steadfit

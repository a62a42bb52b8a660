// A GLM's likelihood with its largest factor's levels eliminated, as in level_information.hpp.
// With x̃ a row's other columns less their weighted mean in its level g:
//
//     D_g = Σ W          S = Σ W x̃ x̃ᵀ          q = xᵀI⁻¹x = 1 / D_g + x̃ᵀS⁻¹x̃
#pragma once

#include "models/glm/glm.hpp"

namespace steadfit {

// Null unless the design has such a factor, and few enough other columns for this to pay.
std::unique_ptr<Likelihood> level_likelihood(const Glm& model);

}  // namespace steadfit

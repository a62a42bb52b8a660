// With one factor, a sparse column's residuals are 0 in every group that it does not reach. So they
// stay sparse if the groups are small.
#pragma once

#include "base/design.hpp"
#include "base/factor_projection.hpp"

namespace steadfit {

// The residuals of a design on the factors, or null unless they are sparse.
DesignPtr sparse_residuals(const Design& design, const FactorProjection& projection);

}  // namespace steadfit

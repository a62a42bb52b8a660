// The moments of sandwich_clusters.hpp for many single contrasts, such as predictions. The mean is
// a quadratic form in the contrast c, and the variance is one in the products c_a c_b. Once the
// clusters have been summed into those two, a contrast costs the same however many there are.
//
// With M_g = B_g I_g, so that t_g = M_g c, the variance is twice
//
//     Σ P_gg² − Σ ‖t_g‖⁴ + ‖Σ M_g c cᵀ M_g‖²
#pragma once

#include "inference/sandwich_clusters.hpp"

namespace steadfit {

bool quartic_pays(const Clusters& clusters, const RowMatrix& contrasts);

// Sets the means and the variances, unless rounding would spoil them. Returns whether it did.
bool set_moments_by_quartic(const Shares& shares, const Clusters& clusters, double power,
                            const RowMatrix& contrasts, ClusterMeat& result);

}  // namespace steadfit

// Degrees of freedom for the sandwich of a GLM's independent observations. They are those of
// sandwich_clusters.hpp with a cluster for each observation, whose information is u uᵀ. Let
// h = uᵀu, and a = C u √factor(h) for whitened contrasts C. The meat along C then has the mean
// Σ (1 − h) a aᵀ, and half the summed variance of its entries is
//
//     Σ (1 − 2h) ‖a‖⁴ + Σ_gh (a_gᵀa_h)² (u_gᵀu_h)²,   which is at most Σ (1 − h) ‖a‖⁴.
#pragma once

#include "inference/sandwich.hpp"

namespace steadfit {

// Satterthwaite's for each contrast whose error rests on few observations: where they are below
// both 100 and (n − p) / 20. Infinity for the others, and under HC0. `heaviest` is the meat's.
Vector few_rows_df(const Shares& shares, std::string_view kind, const Vector& copies,
                   double heaviest, const RowMatrix& contrasts);

// Those of the Wishart distribution for a joint test of orthonormal contrasts.
double joint_rows_df(const Shares& shares, std::string_view kind, const Vector& copies,
                     const RowMatrix& contrasts);

}  // namespace steadfit

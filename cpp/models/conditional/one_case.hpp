// A set with one case: the chance that it is row i is the softmax  π_i = exp(η_i) / Σ exp(η).
//
//     l = log π_case      U = Σ (y_i − π_i) x̃_i      I = Σ π_i x̃_i x̃_iᵀ
//     tr(A ∂I/∂θ) = Σ π_i (x̃_iᵀA x̃_i) x̃_i
//
// A set with one control is the same with the signs of η, U and that trace reversed.
#pragma once

#include "models/conditional/set.hpp"

namespace steadfit {

// +1 for one case, −1 for one control, and 0 for any other set.
inline double softmax_sign(const SetRows& set) {
  if (set.levels) return 0;
  return set.total_cases == 1 ? 1 : set.total_repeats - set.total_cases == 1 ? -1 : 0;
}

// The weights are π.
inline void one_case_terms(const SetRows& set, double sign, SetTerms& terms) {
  terms.make_room(set);
  Index top = 0, chosen = 0;
  double highest = -kInfinity;
  for (Index i = 0; i < set.x.count; ++i) {
    const double repeats = set.repeats_of(i), eta = sign * set.eta[i];
    if (repeats > 0 && eta > highest) highest = eta, top = i;
    if ((sign > 0 ? set.cases[i] : repeats - set.cases[i]) > 0) chosen = i;
  }
  double* const chance = terms.weight.data();
  double others = 0;  // apart from the top row's, so that 1 − π keeps its digits
  for (Index i = 0; i < set.x.count; ++i) {
    if (i == top) continue;
    const double exponent = std::clamp(sign * set.eta[i] - highest, -kLargestExponent, 0.0);
    others += chance[i] = set.repeats_of(i) * std::exp(exponent);
  }
  chance[top] = set.repeats_of(top);
  const double total = chance[top] + others, scale = 1 / total;
  terms.loglik = sign * set.eta[chosen] - highest - std::log(total);
  terms.centre_on(set, chance, total, top);
  for (Index i = 0; i < set.x.count; ++i) terms.residual[i] = -sign * (chance[i] *= scale);
  terms.residual[chosen] = sign * (chosen == top ? others * scale : 1 - chance[chosen]);
}

}  // namespace steadfit

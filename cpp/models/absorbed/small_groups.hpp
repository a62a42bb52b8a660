// What estimating an intercept from few rows does to their profile likelihood, and its correction.
// Sums run over a group's observations, with ξ = μ″/μ′ and κ as in intercepts.hpp.
//
// The profile score has about the mean −½ Σ W ξ x̃ / Σ W, which is 0 for a log link. For shares it
// is not, so each group's log-likelihood gains the term of Severini's (1998) modified profile
// likelihood,
//
//     ½ log Σ j  −  log (Σ μ̂′ c / Σ Ŵ),
//
// where j is the observed weight, c = μ′/V, and hats mark what is held at a first estimate. That
// term falls without end as a group's predictors part, though such a group comes to say nothing. So
// it is multiplied by min(1, Σ V̂ / 0.03), or one outlying group would pull the slopes towards 0.
//
// An intercept also follows the noise of the observed weights, which takes up some curvature. With
// the dispersion φ, the group's information is then about γ Σ W x̃ x̃ᵀ, where
//
//     γ = 1 − φ Σ W κ² / ((Σ W)² + φ Σ W |κ|).
//
// That is exact for gamma outcomes: γ = m / (m + φ) in a group of m.
#pragma once

#include "models/absorbed/absorbed.hpp"
#include "models/absorbed/intercepts.hpp"

namespace steadfit {

// From simulation. At ten times this, ordinary small groups lose too much of their correction.
constexpr double kVarianceForFullGain = 0.03;

class SmallGroups {
 public:
  // From the rows of the first estimate. The prior weights are the same throughout a group.
  SmallGroups(const AbsorbedRows& data, const Family& family, const ProfiledRows& first,
              bool has_dispersion);

  double dispersion() const { return dispersion_; }
  const Vector& information_factors() const { return factor_; }  // each row's γ
  // Adds to the log-likelihood and the scores, and multiplies the weights and their slopes by γ.
  void correct(const AbsorbedRows& data, const Family& family, ProfiledRows& rows) const;

 private:
  double gamma_dispersion(const Grouping& grouping, const ProfiledRows& first) const;
  void add_gain(const AbsorbedRows& data, const Family& family, ProfiledRows& rows) const;

  Vector prior_;  // each group's weight
  double dispersion_ = 1;
  Vector factor_;
  Vector held_share_;   // μ̂′ / Σ Ŵ; empty if there is no gain
  Vector gain_weight_;  // each group's
};

}  // namespace steadfit

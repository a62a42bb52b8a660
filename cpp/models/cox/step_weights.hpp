// What the steps of one part of a sweep weigh in the partial likelihood, whatever the covariates
// are. likelihood.hpp defines the symbols. Arrays have one value for each of the part's steps.
//
// H is linear in the events of later parts: if they add `later` to the last step's H, they add
// later · K to each step's, where K is the product of the κ that follow it in the part.
#pragma once

#include "models/cox/risk_sweep.hpp"

namespace steadfit {

class StepWeights {
 public:
  // A group of events tied by Efron's method.
  struct Tie {
    Index before, after;  // steps
    double d_before;      // the events that see the state before it
    double m2, m3;
  };

  // From a part that has just been swept at these linear predictors. It writes w δ − π H as if no
  // part followed, and πK, which is each step's share of the part's last state.
  void find(const RiskSweep& sweep, const RiskSweep::Part& part, const Vector& eta,
            double* residual, double* last_share);
  // Writes ω = κπH.
  void find_omega(const RiskSweep& sweep, double later, double* omega) const;
  // What this part and the later ones add to the H of the step before it.
  double passed_on(double later) const { return own_events_ + keep * later; }

  Span steps;
  double loglik;
  double keep;  // Π κ
  std::vector<Tie> ties;

 private:
  template <class Body>
  std::pair<double, double> count_events(const RiskSweep& sweep, double later, double* d,
                                         const Body& body) const;

  Span times_;
  double own_events_;
};

}  // namespace steadfit

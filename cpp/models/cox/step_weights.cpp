#include "models/cox/step_weights.hpp"

#include <tuple>

#include "models/cox/efron.hpp"

namespace steadfit {

// Calls body(step, κ, π, H, K) from the last step to the first, and returns H and K before that.
// `d` is workspace, and the body may write over the entry of its step.
template <class Body>
std::pair<double, double> StepWeights::count_events(const RiskSweep& sweep, double later, double* d,
                                                    const Body& body) const {
  std::fill_n(d, steps.count, 0);
  double d_before = 0;
  const auto d_after = [&](Index taken) -> double& {
    return taken == steps.first ? d_before : d[taken - 1 - steps.first];
  };
  for (Index t = times_.first; t < times_.end(); ++t) {
    d[sweep.marks()[t].after - 1 - steps.first] = sweep.sets().times[t].weight;
  }
  for (const Tie& tie : ties) {
    d_after(tie.before) += tie.d_before;
    d_after(tie.after) -= tie.d_before;
  }

  const double *const kappa = &sweep.keep()[steps.first], *const pi = &sweep.share()[steps.first];
  // H = d + κ′H′, two steps at a time because each link of the chain must wait for the last.
  double H = later, next_kappa = 1, K = 1;
  Index step = steps.count - 1;
  for (; step > 0; step -= 2) {
    const double upper = kappa[step], lower = kappa[step - 1], upper_H = d[step] + next_kappa * H;
    H = (d[step - 1] + upper * d[step]) + (upper * next_kappa) * H;
    body(step, upper, pi[step], upper_H, K);
    body(step - 1, lower, pi[step - 1], H, K * upper);
    K *= upper * lower;
    next_kappa = lower;
  }
  if (step == 0) {
    H = d[0] + next_kappa * H;
    body(0, kappa[0], pi[0], H, K);
    K *= kappa[0];
  }
  return {d_before + kappa[0] * H, K};
}

void StepWeights::find(const RiskSweep& sweep, const RiskSweep::Part& part, const Vector& eta,
                       double* residual, double* last_share) {
  const RiskSets& sets = sweep.sets();
  steps = part.steps;
  times_ = part.times;
  ties.clear();
  std::fill_n(residual, steps.count, 0);

  CompensatedSum sum;
  for_each_tile(times_, [&](Span tile) {
    double terms = 0;
    for (Index t = tile.first; t < tile.end(); ++t) {
      const RiskSets::EventTime& time = sets.times[t];
      const RiskSweep::Mark& mark = sweep.marks()[t];
      const auto add_event = [&](int k) {
        const double weight = sets.weight_of(time.first_event + k);
        residual[mark.before - steps.first + k] = weight;
        terms += weight * (eta[time.first_event + k] - mark.log_total);
      };
      add_event(0);  // most times have no other, and are faster without the loop
      for (int k = 1; k < time.end - time.first_event; ++k) add_event(k);
      if (time.risk_rows == 1) continue;
      const double each = time.weight / time.risk_rows;
      const EfronSums efron(mark.rest, time.risk_rows);
      terms -= each * efron.log_fraction;
      if (mark.rest == 0) continue;
      ties.push_back(
          {mark.before, mark.after, each * efron.without, each * efron.m2, each * efron.m3});
    }
    sum += terms;
  });
  loglik = sum.value();

  std::tie(own_events_, keep) =
      count_events(sweep, 0, last_share, [=](Index step, double, double pi, double H, double K) {
        residual[step] -= pi * H;
        last_share[step] = pi * K;
      });
}

void StepWeights::find_omega(const RiskSweep& sweep, double later, double* omega) const {
  count_events(sweep, later, omega, [=](Index step, double kappa, double pi, double H, double) {
    omega[step] = kappa * pi * H;
  });
}

}  // namespace steadfit

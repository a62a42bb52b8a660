// The two running sums of a proportional-hazards model, from which residuals, curves and tests are
// built.
//
// Index k runs over risk rows: one for each event time (Breslow) or tied event (Efron). With c_ik
// the membership of row i in risk row k, r = w·exp(η) and S0_k = Σ_i c_ik r_i, both sums apply the
// matrix P_ki = c_ik r_i / S0_k, whose rows sum to 1. So x̄ = down(X), and the expected number of
// events of each row is rΛ = up(d).
#pragma once

#include "models/cox/risk_sets.hpp"

namespace steadfit {

class RiskRows {
 public:
  virtual ~RiskRows() = default;

  // For each risk row: its event time, its count d, and log S0.
  const Indices& time() const { return time_; }
  const Vector& count() const { return count_; }
  const Vector& log_total() const { return log_total_; }

  // P · values: from sorted rows to risk rows.
  virtual RowMatrix down(const Eigen::Ref<const RowMatrix>& values) const = 0;
  // Pᵀ · values: from risk rows to sorted rows.
  virtual RowMatrix up(const Eigen::Ref<const RowMatrix>& values) const = 0;

 protected:
  explicit RiskRows(const RiskSets& sets);
  // Adds the risk rows of the next time. `rest` is the part of its S0 that its events do not hold.
  void add_time(const RiskSets::EventTime& time, double log_total, double rest);

  Indices time_;
  Vector with_, without_;  // each risk row as a mixture of its risk set with and without the events

 private:
  Vector count_, log_total_;
  Index added_ = 0;
};

}  // namespace steadfit

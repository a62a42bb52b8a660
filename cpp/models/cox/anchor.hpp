// Cox's model with one more column, for scans: the base fit's risk rows, in a form from which any
// stretch of them can be summed at once. Risk rows are as in risk_rows.hpp.
#pragma once

#include <stdexcept>

#include "models/cox/cox.hpp"
#include "models/extension.hpp"

namespace steadfit {

class CoxAnchor final : public Anchor {
 public:
  // The model is whitened at θ. The result is null if its risks cannot all be held as numbers.
  static std::unique_ptr<CoxAnchor> at(const Cox& model, std::shared_ptr<const RiskSets> sets,
                                       const Vector& theta);

  std::unique_ptr<Extension> with_carriers(const TaylorModel& taylor,
                                           const Carriers& carriers) const override;
  std::unique_ptr<Extension> with_column(const TaylorModel& taylor,
                                         const ResidualColumn& column) const override;
  MovedRows moved(const int*, const TileArray&) const override {
    throw std::logic_error("Cox's likelihood is not a sum over rows");
  }

  std::shared_ptr<const RiskSets> sets;
  RiskSets::Intervals intervals;
  Vector risk;             // each row's weight · exp(η)
  Vector variance;         // each row's zᵀz
  Indices first_risk_row;  // of each event time, and then the number of risk rows

  // For each risk row: its time, S0, the mean of z, and the variance of z as a share of the
  // information, by trace.
  Indices time;
  Vector total;
  RowMatrix mean;
  Vector share;

  // The risk rows at which a run of similar ones begins, and then their number.
  std::vector<int> runs;
  // Sums from the start of a run up to and including each risk row: of its count d, and of the
  // hazard d / S0 times 1, its share and its mean.
  Vector count_so_far, hazard_so_far, share_so_far;
  RowMatrix mean_so_far;

 private:
  void sum_runs(const Vector& count, double columns);
};

// In a run of risk rows, S0 varies by at most this factor.
constexpr double kRiskRatioInRun = 1.1;

}  // namespace steadfit

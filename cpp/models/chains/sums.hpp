// The two running sums of cox/risk_rows.hpp, on chains.
#pragma once

#include "models/chains/sweep.hpp"
#include "models/cox/risk_rows.hpp"

namespace steadfit {

// Shifts move the rows' risks, but not the values that are summed.
class ChainSums final : public RiskRows {
 public:
  // As for ChainSweep::run. The chains must outlive this.
  ChainSums(const RiskChains& chains, const Vector& eta, const Vector& shift_effects);

  RowMatrix down(const Eigen::Ref<const RowMatrix>& values) const override;
  RowMatrix up(const Eigen::Ref<const RowMatrix>& values) const override;

 private:
  const RiskChains& chains_;
  ChainSweep sweep_;
};

}  // namespace steadfit

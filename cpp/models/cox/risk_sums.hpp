// The two running sums of risk_rows.hpp, in Cox's model.
#pragma once

#include "models/cox/risk_rows.hpp"
#include "models/cox/risk_sweep.hpp"

namespace steadfit {

class RiskSums final : public RiskRows {
 public:
  // η, offsets included, for the sorted rows. `sets` must outlive this.
  RiskSums(const RiskSets& sets, const Vector& eta);

  RowMatrix down(const Eigen::Ref<const RowMatrix>& values) const override;
  RowMatrix up(const Eigen::Ref<const RowMatrix>& values) const override;

 private:
  RiskSweep sweep_;
};

// Running sums of exp(log_terms), which start afresh wherever `group` changes. Each row of the
// result holds the log of the sum so far, and then the mean of `values` weighted by its terms.
RowMatrix running_means(const Eigen::Ref<const Vector>& log_terms,
                        const Eigen::Ref<const RowMatrix>& values,
                        const Eigen::Ref<const Indices>& group);

}  // namespace steadfit

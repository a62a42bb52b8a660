// A row's share of Cox's score and information. In the terms of risk_rows.hpp, with z the row less
// its stratum's mean, L = up(d) its expected number of events and u = up(d z̄):
//
//     score        w δ (z − the mean z̄ of its event time) − (L z − u)
//     information  Σ_k P_ki d_k (z − z̄_k)(z − z̄_k)ᵀ  =  L z zᵀ − z uᵀ − u zᵀ + up(d z̄ z̄ᵀ)
#pragma once

#include "models/cox/cox.hpp"
#include "models/cox/risk_sums.hpp"
#include "models/shares.hpp"

namespace steadfit {

class CoxShares final : public Shares {
 public:
  CoxShares(const Cox& model, const Vector& theta, const Matrix& root);

  RowShares rows(Span tile, RowMatrix& scratch) const override;
  std::unique_ptr<ClusterShares> by_cluster(const Clusters& clusters) const override;
  bool has_rank_one_rows() const override { return false; }

 private:
  friend class CoxClusterShares;

  void centre_and_whiten(const RowMatrix& root);
  double add_score(Index row, double* sum) const;  // returns the martingale residual

  const RiskSets& sets_;
  const Indices enters_;  // each row's last event time
  const Vector eta_;
  const RiskSums sums_;
  RowMatrix risk_means_;   // z̄, for each risk row
  RowMatrix event_means_;  // its mean at each event time, in the top rows
  RowMatrix z_, u_;
  RowMatrix scalars_;  // L and up(d z̄ᵀz̄)
};

}  // namespace steadfit

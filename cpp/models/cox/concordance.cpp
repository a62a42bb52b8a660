#include "models/cox/concordance.hpp"

#include "base/task.hpp"
#include "models/cox/rank_weights.hpp"

namespace steadfit {
namespace {

constexpr int kRanksBetweenCheckpoints = 1 << 14;

// The weight below this rank, above it, and at it.
Eigen::RowVector3d around(const RankWeights<double>& weights, int rank) {
  const double below = weights.below(rank);
  return {below, weights.total() - below - weights.at(rank), weights.at(rank)};
}

}  // namespace

RowMatrix comparable_pairs(const RiskSets& sets, const Indices& rank) {
  const Indices sorted_rank = rank(sets.order);
  RowMatrix pairs = RowMatrix::Zero(sets.rows(), 3);
  RankWeights<double> at_risk(rank.maxCoeff() + 1, 0), events = at_risk;

  // A row's partners with an event are those seen between its joining (+1) and its leaving (−1).
  const auto move = [&](int row, double sign) {
    if (row % kRanksBetweenCheckpoints == 0) checkpoint();
    const Eigen::RowVector3d seen = around(events, sorted_rank[row]);
    pairs.row(row) -= sign * Eigen::RowVector3d(seen[1], seen[0], seen[2]);
    at_risk.add(sorted_rank[row], sign * sets.weight_of(row));
  };

  const Index times = Index(sets.times.size());
  int row = 0, first_of_stratum = 0;
  for (Index t = 0; t < times; ++t) {
    const RiskSets::EventTime& time = sets.times[t];
    for (; row < time.first_event; ++row) move(row, +1);
    for (int i = row; i < time.end; ++i) {
      if (i % kRanksBetweenCheckpoints == 0) checkpoint();
      pairs.row(i) += around(at_risk, sorted_rank[i]);
      events.add(sorted_rank[i], sets.weight_of(i));
    }
    for (; row < time.end; ++row) move(row, +1);

    if (sets.leaves.size()) {
      for (int k = sets.first_leaving[t + 1]; k < sets.first_leaving[t + 2]; ++k) {
        move(sets.leaving[k], -1);
      }
    } else if (t + 1 == times || sets.starts_stratum(t + 1)) {
      for (; first_of_stratum < row; ++first_of_stratum) move(first_of_stratum, -1);
    }
  }

  RowMatrix in_user_order(sets.rows(), 3);
  for (Index i = 0; i < sets.rows(); ++i) in_user_order.row(sets.order[i]) = pairs.row(i);
  return in_user_order;
}

}  // namespace steadfit

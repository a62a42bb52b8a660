#include "models/cox/cluster_shares.hpp"

#include "base/functions.hpp"
#include "base/memory.hpp"

namespace steadfit {
namespace {

// A late entrant whose risk dwarfs an earlier S0 by more than this would lose its digits in
// C(stop) − C(start).
constexpr double kLargestSubtractedRisk = 1e5;
constexpr Index kRowsBetweenCheckpoints = 1024;

// Efron's membership of a tied event in the j-th of its time's m risk rows, from 0.
double tied_membership(Index j, Index m) { return double(m - j) / m; }

}  // namespace

CoxClusterShares::CoxClusterShares(const CoxShares& shares, const Clusters& clusters)
    : shares_(shares),
      sets_(shares.sets_),
      clusters_(clusters),
      width_(shares.z_.cols()),
      triangle_(width_ * (width_ + kLanes) / 2) {
  const Index times = sets_.times.size(), rows = sets_.rows_at_risk();
  const Vector& log_total = shares.sums_.log_total();
  first_risk_row_ = sets_.first_risk_rows();
  Vector log_unit(times);
  rescale_.resize(times);
  for (Index t = times - 1; t >= 0; --t) {
    const bool earliest = t + 1 == times || sets_.starts_stratum(t + 1);
    const double previous = earliest ? kInfinity : log_unit[t + 1];
    log_unit[t] = std::min(previous, log_total[first_risk_row_[t]]);
    rescale_[t] = std::exp(log_unit[t] - previous);
  }
  const auto risks_in_units_of = [&](const auto& time) {
    Vector risks = shares.eta_ - log_unit(time);
    risks = exp_of(risks.array());
    if (sets_.weight.size()) risks.array() *= sets_.weight.head(rows).array();
    return risks;
  };
  hazard_ = log_unit(shares.sums_.time()) - log_total;
  hazard_ = exp_of(hazard_.array()) * shares.sums_.count().array();
  at_stop_ = risks_in_units_of(shares.enters_.head(rows));
  if (sets_.leaves.size()) {
    at_start_ = risks_in_units_of(Indices(sets_.leaves.head(rows).cwiseMin(int(times - 1))));
  }
}

void CoxClusterShares::prepare(Span clusters) {
  if (clusters.end() <= loaded_.end()) return;
  constexpr Index kFewestValues = 1 << 22;
  const Index size = triangle_ + width_;
  if (sums_.size() == 0) {
    const Index room = std::max(kFewestValues, shares_.z_.size()) / size;
    const Index whole_spans = std::max<Index>(1, room / clusters.count) * clusters.count;
    sums_ = allocate<RowMatrix>(std::min(whole_spans, clusters_.count), size);
  }
  loaded_ = {clusters.first, std::min(sums_.rows(), clusters_.count - clusters.first)};
  // A cluster's sums are the same whichever walk makes them.
  const double time = 3 * gram_pass_time(sets_.rows_at_risk(), width_);
  const Index walks = worker_count(loaded_.count, time);
  parallel_for(walks, time, [&](Index k, int) {
    const Index first = k * loaded_.count / walks, end = (k + 1) * loaded_.count / walks;
    sums_.middleRows(first, end - first).setZero();
    walk({loaded_.first + first, end - first});
  });
}

void CoxClusterShares::walk(Span clusters) {
  Vector running = Vector::Zero(triangle_), for_tied(triangle_);
  const auto is_wanted = [&](Index row) {
    return std::size_t(clusters_.of_row[row] - clusters.first) < std::size_t(clusters.count);
  };
  const auto can_subtract = [&](Index row) { return at_stop_[row] < kLargestSubtractedRisk; };

  // Listing the rows first spares the walk a branch that cannot be predicted.
  Indices wanted(sets_.rows_at_risk());
  Index remaining = 0;
  for (int row = 0; row < wanted.size(); ++row) {
    wanted[remaining] = row;
    remaining += is_wanted(row);
  }

  for (Index t = Index(sets_.times.size()) - 1; t >= 0; --t) {
    const RiskSets::EventTime& time = sets_.times[t];
    const Index tied = time.risk_rows;
    if (tied > 1) for_tied = rescale_[t] * running;
    for (Index j = 0, k = first_risk_row_[t]; j < tied; ++j, ++k) {
      if (k % kRowsBetweenCheckpoints == 0) checkpoint();
      const double* mean = &shares_.risk_means_(k, 0);
      kernels.add_square(mean, width_, j == 0 ? rescale_[t] : 1, hazard_[k], running.data());
      if (tied == 1) continue;
      kernels.add_square(mean, width_, 1, tied_membership(j, tied) * hazard_[k], for_tied.data());
    }

    while (remaining > 0 && wanted[remaining - 1] >= sets_.first_row(t)) {
      const Index row = wanted[--remaining];
      if (remaining % kRowsBetweenCheckpoints == 0) checkpoint();
      const bool whole = can_subtract(row);
      const Vector& triangle = tied > 1 && row >= time.first_event ? for_tied : running;
      add_row(row, whole ? at_stop_[row] : 0, triangle.data());
      if (!whole) add_risk_rows_singly(row, sums_of(row));
    }

    if (!sets_.leaves.size() || sets_.starts_stratum(t)) continue;
    for (Index k = sets_.first_leaving[t]; k < sets_.first_leaving[t + 1]; ++k) {
      const Index row = sets_.leaving[k];
      if (!is_wanted(row) || !can_subtract(row)) continue;
      Eigen::Map<Vector>(sums_of(row), triangle_) -= at_start_[row] * running;
    }
  }
}

// L z zᵀ − z uᵀ − u zᵀ + risk · triangle, and the score.
void CoxClusterShares::add_row(Index row, double risk, const double* triangle) {
  double* const sums = sums_of(row);
  kernels.add_cross(&shares_.z_(row, 0), &shares_.u_(row, 0), width_, shares_.scalars_(row, 0),
                    risk, triangle, sums);
  shares_.add_score(row, sums + triangle_);
}

void CoxClusterShares::add_risk_rows_singly(Index row, double* sums) const {
  checkpoint();
  const Index t = shares_.enters_[row], first = first_risk_row_[t];
  const Index tied = row >= sets_.times[t].first_event ? sets_.times[t].risk_rows : 0;
  for (Index k = first; k < first_risk_row_[sets_.leaves[row]]; ++k) {
    const double membership = k - first < tied ? tied_membership(k - first, tied) : 1;
    const double risk = std::exp(shares_.eta_[row] - shares_.sums_.log_total()[k]);
    const double weight = membership * sets_.weight_of(row) * risk * shares_.sums_.count()[k];
    kernels.add_square(&shares_.risk_means_(k, 0), width_, 1, weight, sums);
  }
}

void CoxClusterShares::read(Index cluster, ClusterShare& share) const {
  const double* sums = &sums_(cluster - loaded_.first, 0);
  share.factored = false;
  share.score = Eigen::Map<const Vector>(sums + triangle_, width_);
  share.information.resize(width_, width_);
  using Block = Eigen::Matrix<double, kLanes, kLanes, Eigen::RowMajor>;
  for (Index i = 0; i < width_; i += kLanes) {
    for (Index j = 0; j <= i; j += kLanes, sums += Block::SizeAtCompileTime) {
      const Block block = Eigen::Map<const Block>(sums);
      share.information.block<kLanes, kLanes>(j, i) = block.transpose();
      share.information.block<kLanes, kLanes>(i, j) = block;
    }
  }
}

}  // namespace steadfit

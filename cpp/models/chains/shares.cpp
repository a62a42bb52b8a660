#include "models/chains/shares.hpp"

#include "base/linalg.hpp"
#include "models/chains/cluster_shares.hpp"
#include "models/chains/means.hpp"

namespace steadfit {
namespace {

using Row = Eigen::RowVectorXd;

}  // namespace

ChainShares::ChainShares(const ChainModel& model, const Vector& theta, const Matrix& upper)
    : Shares(model), chains_(model.chains()), sweep_(chains_) {
  const RowMatrix root = padded(upper);
  Vector eta, mean = Vector::Zero(root.cols());
  model.sweep(theta, eta, sweep_);
  ChainMeans means(model, sweep_);
  for_each_tile({0, chains_.steps()}, [&](Span tile) {
    means.step_deviations(tile, mean);
    means.keep_parts(tile);
  });
  means.centre_parts();
  deviations_ = times_root(std::move(means.part_deviations), root);
  tie_moves_ = times_root(std::move(means.tie_moves), root);
  tie_at_.setConstant(chains_.sets.times.size(), -1);
  for (int k = 0; k < tie_moves_.rows(); ++k) tie_at_[sweep_.ties[k].time] = k;

  expected_.setZero(model.rows());
  stratum_.setZero(model.rows());
  int stratum = 0;
  chains_.walk_back([&](Index k) { stratum = chains_.sets.times[chains_.part[k].time()].stratum; },
                    [&](Index step, Index row) {
                      expected_[row] += sweep_.share[step] * sweep_.seen_by[step];
                      stratum_[row] = stratum;
                    });
  z_ = model.design().all_rows();
  centre_in_strata(z_);
  z_ = times_root(std::move(z_), root);
  find_origins();
  sum_over_parts();
  if (chains_.shifted.size()) find_pseudo_rows(times_root(model.shift_rows(), root));
}

// The rows are weighted by their expected events.
void ChainShares::centre_in_strata(RowMatrix& rows) const {
  RowMatrix sums = RowMatrix::Zero(stratum_.maxCoeff() + 1, rows.cols());
  Vector events = Vector::Zero(sums.rows());
  for (Index i = 0; i < rows.rows(); ++i) {
    sums.row(stratum_[i]) += expected_[i] * rows.row(i);
    events[stratum_[i]] += expected_[i];
  }
  for (Index i = 0; i < rows.rows(); ++i) {
    if (events[stratum_[i]] > 0) rows.row(i) -= sums.row(stratum_[i]) / events[stratum_[i]];
  }
}

void ChainShares::find_origins() {
  origins_ = allocate<RowMatrix>(chains_.parts(), z_.cols());
  Row mean = Row::Zero(z_.cols());
  chains_.walk([&](Index k) { origins_.row(k) = mean - deviations_.row(k); },
               [&](Index step, Index row) {
                 mean = sweep_.keep[step] * mean + sweep_.share[step] * z_.row(row);
               });
}

double ChainShares::spread_of(Index part) const {
  const Index tie = tie_of(part);
  return tie < 0 ? 0 : sweep_.fraction[part] * sweep_.ties[tie].spread[chains_.part[part].set % 2];
}

void ChainShares::sum_over_parts() {
  const Index rows = z_.rows(), width = z_.cols();
  u_.setZero(rows, width);
  scores_.setZero(rows, width);
  leverage_.setZero(rows);
  residual_ = -expected_;
  Row origins = Row::Zero(width), event_mean(width);
  double squares = 0;
  const auto at_part = [&](Index k) {
    const Index tie = tie_of(k);
    origins += sweep_.count[k] * origins_.row(k);
    squares += sweep_.count[k] * origins_.row(k).squaredNorm();
    if (tie >= 0) squares += spread_of(k) * tie_moves_.row(tie).squaredNorm();
    if (chains_.part[k].observed == 0) return;
    event_mean = origins_.row(k);
    if (tie < 0) return;
    // From the set's point to the average of Efron's risk rows.
    const ChainSweep::Tie& tied = sweep_.ties[tie];
    const double without = tied.count[1] / (tied.count[0] + tied.count[1]);
    event_mean -= (tied.pull[0] + without) * tie_moves_.row(tie);
  };
  chains_.walk_back(at_part, [&](Index step, Index row) {
    u_.row(row) += sweep_.share[step] * origins;
    leverage_[row] += sweep_.share[step] * squares;
    origins *= sweep_.keep[step];
    squares *= sweep_.keep[step];
    if (chains_.observed[step] == 0) return;
    scores_.row(row) = chains_.observed[step] * (z_.row(row) - event_mean);
    residual_[row] += chains_.observed[step];
  });
  for (Index i = 0; i < rows; ++i) {
    scores_.row(i) += u_.row(i) - expected_[i] * z_.row(i);
    leverage_[i] += z_.row(i).dot(expected_[i] * z_.row(i) - 2 * u_.row(i));
  }
  leverage_ = leverage_.cwiseMax(0);
}

void ChainShares::find_pseudo_rows(const RowMatrix& shift_rows) {
  RowMatrix means = RowMatrix::Zero(z_.rows(), shift_rows.rows());
  Row shifts = Row::Zero(shift_rows.rows());
  chains_.walk_back([&](Index k) { shifts += sweep_.count[k] * chains_.shift.row(k); },
                    [&](Index step, Index row) {
                      if (expected_[row] > 0)
                        means.row(row) += sweep_.share[step] * shifts / expected_[row];
                      shifts *= sweep_.keep[step];
                    });
  pseudo_ = z_ + product(means, shift_rows);
  centre_in_strata(pseudo_);
  find_pseudo_spread(means, shift_rows);
}

// Without this, a group whose rows are all followed alike would show no variance of its trend.
void ChainShares::find_pseudo_spread(const RowMatrix& mean_shifts, const RowMatrix& shift_rows) {
  Vector leverage_of_part(chains_.parts());
  double per_event = 0;  // the chain's mean of leverage over expected events
  const auto at_part = [&](Index k) { leverage_of_part[k] = sweep_.count[k] * per_event; };
  chains_.walk(at_part, [&](Index step, Index row) {
    per_event *= sweep_.keep[step];
    if (expected_[row] > 0) per_event += sweep_.share[step] / expected_[row] * leverage_[row];
  });
  const auto squares = [](const RowMatrix& values, const Vector& weight) {
    return product(values.transpose(), RowMatrix(weight.asDiagonal() * values));
  };
  // The columns may differ in scale by any factor, so each is measured in its whitened length.
  const Vector lengths = shift_rows.rowwise().norm();
  const Matrix spread = squares(chains_.shift, leverage_of_part) - squares(mean_shifts, leverage_);
  const Spectrum axes = symmetric_spectrum(lengths.asDiagonal() * spread * lengths.asDiagonal());
  const Matrix factor = lengths.cwiseInverse().asDiagonal() * axes.vectors *
                        axes.values.cwiseMax(0).cwiseSqrt().asDiagonal();
  pseudo_spread_ = product(factor.transpose(), shift_rows);
}

RowShares ChainShares::rows(Span tile, RowMatrix&) const {
  const TileArray ones = TileArray::Ones(tile.count), leverage = slice(leverage_, tile);
  const Tile pseudo = tile_at(pseudo_.size() ? pseudo_ : z_, tile);
  RowShares shares{tile_at(scores_, tile), ones, ones, leverage, pseudo, leverage,
                   slice(residual_, tile)};
  // Only its sum over the rows matters, so the first tile carries the spread.
  for (Index j = 0; tile.first == 0 && j < pseudo_spread_.rows(); ++j) {
    shares.more_pseudo.push_back(
        {pseudo_spread_.row(j).replicate(tile.count, 1), ones / double(tile.count)});
  }
  return shares;
}

std::unique_ptr<ClusterShares> ChainShares::by_cluster(const Clusters& clusters) const {
  return std::make_unique<ChainClusterShares>(*this, clusters);
}

}  // namespace steadfit

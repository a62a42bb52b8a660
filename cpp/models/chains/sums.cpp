#include "models/chains/sums.hpp"

namespace steadfit {

ChainSums::ChainSums(const RiskChains& chains, const Vector& eta, const Vector& shift_effects)
    : RiskRows(chains.sets), chains_(chains), sweep_(chains) {
  sweep_.run(eta, shift_effects);
  for (Index t = 0; t < Index(chains.sets.times.size()); ++t) {
    const double all = sweep_.log_total[2 * t];
    add_time(chains.sets.times[t], all, std::exp(sweep_.log_total[2 * t + 1] - all));
  }
}

RowMatrix ChainSums::down(const Eigen::Ref<const RowMatrix>& values) const {
  RowMatrix of_sets = RowMatrix::Zero(chains_.set_count(), values.cols());
  Eigen::RowVectorXd mean = Eigen::RowVectorXd::Zero(values.cols());
  chains_.walk([&](Index k) { of_sets.row(chains_.part[k].set) += sweep_.fraction[k] * mean; },
               [&](Index step, Index row) {
                 mean = sweep_.keep[step] * mean + sweep_.share[step] * values.row(row);
               });
  auto means = allocate<RowMatrix>(time_.size(), values.cols());
  for (Index k = 0; k < time_.size(); ++k) {
    means.row(k) =
        with_[k] * of_sets.row(2 * time_[k]) + without_[k] * of_sets.row(2 * time_[k] + 1);
  }
  return means;
}

RowMatrix ChainSums::up(const Eigen::Ref<const RowMatrix>& values) const {
  RowMatrix of_sets = RowMatrix::Zero(chains_.set_count(), values.cols());
  for (Index k = 0; k < time_.size(); ++k) {
    of_sets.row(2 * time_[k]) += with_[k] * values.row(k);
    of_sets.row(2 * time_[k] + 1) += without_[k] * values.row(k);
  }
  RowMatrix sums = RowMatrix::Zero(chains_.sets.rows(), values.cols());
  Eigen::RowVectorXd carried = Eigen::RowVectorXd::Zero(values.cols());
  chains_.walk_back(
      [&](Index k) { carried += sweep_.fraction[k] * of_sets.row(chains_.part[k].set); },
      [&](Index step, Index row) {
        sums.row(row) += sweep_.share[step] * carried;
        carried *= sweep_.keep[step];
      });
  return sums;
}

}  // namespace steadfit

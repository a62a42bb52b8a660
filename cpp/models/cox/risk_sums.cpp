#include "models/cox/risk_sums.hpp"

#include <stdexcept>
#include <utility>

#include "base/memory.hpp"
#include "base/task.hpp"

namespace steadfit {
namespace {

constexpr Index kTimesBetweenCheckpoints = 4096;

}  // namespace

RiskSums::RiskSums(const RiskSets& sets, const Vector& eta) : RiskRows(sets), sweep_(sets) {
  if (!sweep_.run(eta)) throw std::overflow_error("the risk sets cannot be summed accurately");
  for (Index t = 0; t < Index(sets.times.size()); ++t) {
    add_time(sets.times[t], sweep_.marks()[t].log_total, sweep_.marks()[t].rest);
  }
}

RowMatrix RiskSums::down(const Eigen::Ref<const RowMatrix>& values) const {
  auto means = allocate<RowMatrix>(time_.size(), values.cols());
  Eigen::RowVectorXd mean = Eigen::RowVectorXd::Zero(values.cols()), mean_before;
  Index step = 0, k = 0;
  const auto advance_to = [&](Index end) {
    for (; step < end; ++step) {
      mean = sweep_.keep()[step] * mean + sweep_.share()[step] * values.row(sweep_.row(step));
    }
  };
  for (Index t = 0; t < Index(sweep_.marks().size()); ++t) {
    if (t % kTimesBetweenCheckpoints == 0) checkpoint();
    advance_to(sweep_.marks()[t].before);
    mean_before = mean;
    advance_to(sweep_.marks()[t].after);
    for (; k < time_.size() && time_[k] == t; ++k) {
      means.row(k) = without_[k] * mean_before + with_[k] * mean;
    }
  }
  return means;
}

RowMatrix RiskSums::up(const Eigen::Ref<const RowMatrix>& values) const {
  auto sums = allocate<RowMatrix>(sweep_.sets().rows(), values.cols());
  sums.setZero();
  Eigen::RowVectorXd carried = Eigen::RowVectorXd::Zero(values.cols());
  Index step = sweep_.steps(), end = time_.size();
  const auto retreat_to = [&](Index first) {
    while (step > first) {
      --step;
      sums.row(sweep_.row(step)) += sweep_.share()[step] * carried;
      carried *= sweep_.keep()[step];
    }
  };
  for (Index t = Index(sweep_.marks().size()) - 1; t >= 0; --t) {
    if (t % kTimesBetweenCheckpoints == 0) checkpoint();
    const Index first = end - sweep_.sets().times[t].risk_rows;
    retreat_to(sweep_.marks()[t].after);
    for (Index k = first; k < end; ++k) carried += with_[k] * values.row(k);
    retreat_to(sweep_.marks()[t].before);
    for (Index k = first + 1; k < end; ++k) carried += without_[k] * values.row(k);
    end = first;
  }
  retreat_to(0);
  return sums;
}

RowMatrix running_means(const Eigen::Ref<const Vector>& log_terms,
                        const Eigen::Ref<const RowMatrix>& values,
                        const Eigen::Ref<const Indices>& group) {
  auto result = allocate<RowMatrix>(values.rows(), 1 + values.cols());
  Eigen::RowVectorXd mean = Eigen::RowVectorXd::Zero(values.cols());
  double largest = 0, sum = 0;  // the sum is in units of its largest term, so it cannot overflow
  for (Index k = 0; k < values.rows(); ++k) {
    if (k % kTimesBetweenCheckpoints == 0) checkpoint();
    if (k == 0 || group[k] != group[k - 1]) largest = -kInfinity;
    if (log_terms[k] > largest)
      sum *= std::exp(std::exchange(largest, log_terms[k]) - log_terms[k]);
    const double before = sum, term = std::exp(log_terms[k] - largest);
    sum += term;
    mean = (before / sum) * mean + (term / sum) * values.row(k);
    result(k, 0) = largest + std::log(sum);
    result.row(k).tail(values.cols()) = mean;
  }
  return result;
}

}  // namespace steadfit

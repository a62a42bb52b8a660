#include "models/risk_sweep.hpp"

#include <algorithm>

#include "base/chunks.hpp"
#include "base/memory.hpp"

namespace steadfit {
namespace {

// Risks are held as exp(η − shift). The shift stays 0 until some η is further than this from it.
constexpr double kLargestExponent = 200;
// Removing rows cancels digits. When S0 falls to this part of its peak, it is summed afresh.
constexpr double kMostCancellation = 1e-6;

Index most_steps(Index rows) { return std::min<Index>(16 * rows + (1 << 23), 1'500'000'000); }

}  // namespace

// The running S0 of the rows at risk.
class RiskSweep::Total {
 public:
  Total(const RiskSets& sets, const Vector& eta, const Vector& exp_eta)
      : sets_(sets), eta_(eta.data()), exp_eta_(exp_eta.data()) {}

  void clear() { sum_ = peak_ = 0; }
  double log() const { return shift_ + std::log(sum_); }
  bool has_cancelled() const { return !(sum_ > kMostCancellation * peak_); }

  // Adds or removes a row, and returns the step's keep and share.
  EIGEN_ALWAYS_INLINE std::pair<double, double> change(Index row, double sign) {
    const double eta = eta_[row];
    if (peak_ == 0) {
      shift_ = std::abs(eta) < kLargestExponent ? 0 : eta;
    } else if (eta - shift_ > kLargestExponent) {
      const double rescale = std::exp(shift_ - eta);
      sum_ *= rescale;
      peak_ *= rescale;
      shift_ = eta;
    }
    const double risk =
        sign * sets_.weight_of(row) * (shift_ == 0 ? exp_eta_[row] : std::exp(eta - shift_));
    const double previous = sum_;
    sum_ += risk;
    peak_ = std::max(peak_, sum_);
    const double scale = 1 / sum_;
    return {previous * scale, risk * scale};
  }

 private:
  const RiskSets& sets_;
  const double* eta_;
  const double* exp_eta_;
  double sum_ = 0, peak_ = 0, shift_ = 0;
};

RiskSweep::RiskSweep(const RiskSets& sets)
    : sets_(sets), exp_eta_(allocate<Vector>(sets.rows_at_risk())), marks_(sets.times.size()) {
  const Index capacity = sets.rows_at_risk() + sets.leaving.size();
  keep_ = allocate<Vector>(capacity);
  share_ = allocate<Vector>(capacity);
  if (sets.leaves.size()) row_.resize(capacity);
}

EIGEN_ALWAYS_INLINE void RiskSweep::append(Total& total, Index row, double sign) {
  if (!in_row_order()) {
    if (steps_ == row_.size()) {
      const Index capacity = steps_ + steps_ / 4 + 16;
      row_.conservativeResize(capacity);
      keep_.conservativeResize(capacity);
      share_.conservativeResize(capacity);
    }
    row_[steps_] = int(row);
    if (sign > 0) joined_.push_back(int(row));
  }
  std::tie(keep_[steps_], share_[steps_]) = total.change(row, sign);
  ++steps_;
}

void RiskSweep::remove_leavers(Total& total, Index time) {
  const Index steps_before = steps_;
  for (Index k = sets_.first_leaving[time]; k < sets_.first_leaving[time + 1]; ++k) {
    append(total, sets_.leaving[k], -1);
  }
  if (steps_ == steps_before || !total.has_cancelled()) return;

  steps_ = steps_before;
  total.clear();
  for (const int row : std::exchange(joined_, {})) {
    if (sets_.leaves[row] > time) append(total, row, +1);
  }
}

bool RiskSweep::run(const Vector& eta) {
  const Index rows = sets_.rows_at_risk();
  const std::vector<Span> chunks = chunks_of(rows, 1);
  parallel_for(chunks.size(), linear_pass_time(rows, 0), [&](Index c, int) {
    slice(exp_eta_, chunks[c]) =
        slice(eta, chunks[c]).min(kLargestExponent).max(-3 * kLargestExponent).exp();
  });

  Total total(sets_, eta, exp_eta_);
  steps_ = 0;
  Index row = 0;
  for (Index t = 0; t < Index(marks_.size()); ++t) {
    const RiskSets::EventTime& time = sets_.times[t];
    const bool new_stratum = sets_.starts_stratum(t);
    if (new_stratum) {
      total.clear();
      joined_.clear();
    }
    for (; row < time.first_event; ++row) append(total, row, +1);
    if (!in_row_order() && !new_stratum) {
      remove_leavers(total, t);
      if (steps_ > most_steps(rows)) return false;
    }
    const int before = int(steps_);
    double rest = 1;
    for (; row < time.end; ++row) {
      append(total, row, +1);
      rest *= keep_[steps_ - 1];
    }
    marks_[t] = {before, int(steps_), rest, total.log()};
  }
  return true;
}

}  // namespace steadfit

#include "models/risk_sweep.hpp"

#include <algorithm>

#include "base/chunks.hpp"
#include "base/memory.hpp"

namespace steadfit {
namespace {

// Risks are held as exp(η − shift). The shift stays 0 until some η is further than this from it.
constexpr double kLargestGap = 200;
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
  std::pair<double, double> sum_and_shift() const { return {sum_, shift_}; }
  bool has_cancelled() const { return !(sum_ > kMostCancellation * peak_); }

  // Adds or removes a row, and returns the step's keep and share.
  EIGEN_ALWAYS_INLINE std::pair<double, double> change(Index row, double sign) {
    const double eta = eta_[row];
    if (peak_ == 0) {
      shift_ = std::abs(eta) < kLargestGap ? 0 : eta;
    } else if (eta - shift_ > kLargestGap) {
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
    slice(exp_eta_, chunks[c]) = slice(eta, chunks[c]).min(kLargestGap).max(-3 * kLargestGap).exp();
  });

  Total total(sets_, eta, exp_eta_);
  steps_ = 0;
  const auto& times = sets_.times;
  for (Index t = 0, row = 0; t < Index(times.size());) {
    if (sets_.starts_stratum(t)) {
      total.clear();
      joined_.clear();
    } else {  // only leavers interrupt a stratum
      for (; row < times[t].first_event; ++row) append(total, row, +1);
      remove_leavers(total, t);
      if (steps_ > most_steps(rows)) return false;
    }
    // One loop over rows that rewrites the mark of the time ahead, since a loop for each time
    // would spend most of its time mispredicting its short and random lengths.
    const Index last = next_interruption(t);
    for (; t < last; ++row) {
      append(total, row, +1);
      Mark& mark = marks_[t];
      mark.after = int(steps_);
      std::tie(mark.rest, mark.log_total) = total.sum_and_shift();
      t += row + 1 == times[t].end;
    }
  }

  const std::vector<Span> time_chunks = chunks_of(marks_.size(), 1);
  parallel_for(time_chunks.size(), 2 * linear_pass_time(marks_.size(), 0), [&](Index c, int) {
    for_each_tile(time_chunks[c], [&](Span tile) { finish_marks(tile); });
  });
  return true;
}

// The first time after `t` that starts a stratum or has leavers.
Index RiskSweep::next_interruption(Index t) const {
  const auto has_leavers = [&] {
    return !in_row_order() && sets_.first_leaving[t + 1] > sets_.first_leaving[t];
  };
  do ++t;
  while (t < Index(marks_.size()) && !sets_.starts_stratum(t) && !has_leavers());
  return t;
}

// The sweep leaves S0 / exp(shift) in each mark's `rest`, and the shift in its `log_total`.
void RiskSweep::finish_marks(Span times) {
  const auto sum = [&](Index i) { return marks_[times.first + i].rest; };
  const TileArray sums = TileArray::NullaryExpr(times.count, sum), log_sums = sums.log();
  for (Index t = times.first; t < times.end(); ++t) {
    Mark& mark = marks_[t];
    mark.log_total += log_sums[t - times.first];
    mark.before = mark.after - (sets_.times[t].end - sets_.times[t].first_event);
    mark.rest = 1;
    for (Index step = mark.before; step < mark.after; ++step) mark.rest *= keep_[step];
  }
}

}  // namespace steadfit

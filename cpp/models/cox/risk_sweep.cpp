#include "models/cox/risk_sweep.hpp"

#include <algorithm>
#include <utility>

#include "base/functions.hpp"
#include "base/memory.hpp"
#include "base/pipeline.hpp"

namespace steadfit {
namespace {

// Risks are held as exp(η − shift). The shift stays 0 until some η is further than this from it.
constexpr double kLargestGap = 200;
// Removing rows cancels digits. When S0 falls to this part of its peak, it is summed afresh.
constexpr double kMostCancellation = 1e-6;

Index most_steps(Index rows) { return std::min<Index>(16 * rows + (1 << 23), 1'500'000'000); }

// Summing afresh took more steps than there is room for. Other threads are reading the earlier
// ones, so the sweep starts again.
struct OutOfSteps {};

}  // namespace

// The running S0 of the rows at risk, in units of exp(shift).
struct RiskSweep::Total {
  double sum = 0, peak = 0, shift = 0;
  Index at_risk = 0;
  Index first_unlisted = 0;
  std::vector<Shift>* shifts = nullptr;  // of the current part

  void move_to(double value) {
    sum = value;
    peak = std::max(peak, sum);
  }
  bool has_cancelled() const { return !(sum > kMostCancellation * peak); }

  // Whether the shift had to move, for a row with this linear predictor.
  bool make_room(double eta) {
    if (peak == 0) {
      const double fresh = std::abs(eta) < kLargestGap ? 0 : eta;
      return std::exchange(shift, fresh) != fresh;
    }
    if (!(eta - shift > kLargestGap)) return false;
    const double rescale = std::exp(std::exchange(shift, eta) - eta);
    sum *= rescale;
    peak *= rescale;
    return true;
  }
};

RiskSweep::RiskSweep(const RiskSets& sets, Index width)
    : sets_(sets), marks_(allocate<Eigen::VectorX<Mark>>(sets.times.size())) {
  const Index rows = sets.rows_at_risk();
  const Chunks even(rows, width);
  for (Index c = 0, first_row = 0, first_time = 0; c < even.size(); ++c) {
    const auto has_begun = [&](const auto& time) { return time.first_event < even[c].end(); };
    const Index end_time =
        std::partition_point(sets.times.begin(), sets.times.end(), has_begun) - sets.times.begin();
    const Index end_row = std::max<Index>(even[c].end(), sets.first_row(end_time));
    if (end_row == first_row) continue;
    parts_.push_back({{first_row, end_row - first_row}, {first_time, end_time - first_time}, {}});
    first_row = end_row;
    first_time = end_time;
  }
  shifts_.resize(parts_.size());
  if (sets.leaves.size()) risks_ = allocate<Vector>(rows);
  reserve_steps(rows + sets.leaving.size());
}

void RiskSweep::reserve_steps(Index count) {
  keep_ = allocate<Vector>(count);
  share_ = allocate<Vector>(count);
  if (sets_.leaves.size()) row_ = allocate<Indices>(count);
}

bool RiskSweep::run(const Vector& eta) {
  return run(eta, {[](Span) {}, [](Index, int) {}, linear_pass_time(sets_.rows_at_risk(), 1)});
}

bool RiskSweep::run(const Vector& eta, const Visitor& visitor) {
  Total total;
  steps_ = 0;
  listed_.clear();
  const auto prepare = [&](Index p) {
    for_each_tile(parts_[p].rows, [&](Span tile) {
      visitor.predict(tile);
      find_risks(eta, tile);
    });
  };
  const auto add_up = [&](Index p) {
    total.shifts = &(shifts_[p] = {{steps_, total.shift}});
    take_steps(total, eta, parts_[p]);
  };
  const auto finish = [&](Index p, int worker) {
    const Span steps = parts_[p].steps;
    for_each_tile(parts_[p].times, [&](Span tile) { finish_marks(tile, shifts_[p]); });
    kernels.normalize_pairs(&keep_[steps.first], &share_[steps.first], steps.count);
    visitor.swept(p, worker);
  };
  try {
    pipeline(parts_.size(), visitor.nanoseconds, prepare, add_up, finish);
    return true;
  } catch (const OutOfSteps&) {
    const Index most = most_steps(sets_.rows_at_risk());
    if (keep_.size() >= most) return false;
    reserve_steps(std::min(2 * keep_.size(), most));
    return run(eta, visitor);
  }
}

void RiskSweep::find_risks(const Vector& eta, Span rows) {
  double* const risk = risks() + rows.first;
  kernels.exp(&eta[rows.first], rows.count, -3 * kLargestGap, kLargestGap, risk);
  if (sets_.weight.size()) Eigen::ArrayXd::Map(risk, rows.count) *= slice(sets_.weight, rows);
}

// Rows join in long runs, which only a new stratum or leavers interrupt.
void RiskSweep::take_steps(Total& total, const Vector& eta, Part& part) {
  part.steps.first = steps_;
  Index row = part.rows.first;
  const auto join_up_to = [&](Index end) {
    append(total, eta, Indices::NullaryExpr(end - row, [row](Index k) { return int(row + k); }), 1);
    total.at_risk += end - std::exchange(row, end);
  };
  // The last rows may belong to the time after the part's own.
  for (Index t = part.times.first; t <= part.times.end() && t < marks_.size(); ++t) {
    const bool starts_stratum = sets_.starts_stratum(t);
    if (starts_stratum && sets_.first_row(t) >= row) {
      join_up_to(sets_.first_row(t));
      total = {0, 0, total.shift, 0, row, total.shifts};
      listed_.clear();
    }
    if (t == part.times.end()) break;
    const RiskSets::EventTime& time = sets_.times[t];
    if (!in_row_order() && !starts_stratum && sets_.first_leaving[t + 1] > sets_.first_leaving[t]) {
      join_up_to(time.first_event);
      remove_leavers(total, eta, t);
    }
    marks_[t].before = int(steps_ - row + time.first_event);
    marks_[t].after = int(steps_ - row + time.end);
  }
  join_up_to(part.rows.end());
  part.steps.count = steps_ - part.steps.first;
}

// Adds or removes these rows. Until run() divides by their sum, a step's keep is the S0 before
// it and its share is its signed risk.
template <class List>
void RiskSweep::append(Total& total, const Vector& eta, const List& rows, double sign) {
  const Index count = rows.size(), first = steps_;
  if (first + count > keep_.size()) throw OutOfSteps{};
  for (Index k = 0; k < count && !in_row_order(); ++k) row_[first + k] = rows[k];
  const double *const risk = risks(), *const predictor = eta.data();
  double *const keep = keep_.data() + first, *const share = share_.data() + first;
  for (Index k = 0; k < count; ++k) {
    double sum = total.sum;  // a copy, which can stay in a register
    const double gap = total.shift == 0 ? kLargestGap : 0;
    for (; k < count && std::abs(predictor[rows[k]]) < gap; ++k) {
      keep[k] = sum;
      sum += share[k] = sign * risk[rows[k]];
    }
    total.move_to(sum);
    if (k == count) break;
    const Index row = rows[k];  // which may need a shift
    if (total.make_room(eta[row])) total.shifts->push_back({first + k, total.shift});
    const double shifted = sets_.weight_of(row) * std::exp(eta[row] - total.shift);
    keep[k] = total.sum;
    share[k] = sign * (total.shift == 0 ? risk[row] : shifted);
    total.move_to(total.sum + share[k]);
  }
  steps_ += count;
}

void RiskSweep::remove_leavers(Total& total, const Vector& eta, Index time) {
  const Index first = sets_.first_leaving[time], count = sets_.first_leaving[time + 1] - first;
  const Index remaining = total.at_risk -= count;
  const Index soon = first + kTileRows;  // leavers lie anywhere, so they are fetched early
  for (Index k = soon; k < std::min(soon + count, sets_.leaving.size()); ++k) {
    Eigen::internal::prefetch(&risks_[sets_.leaving[k]]);
    Eigen::internal::prefetch(&eta[sets_.leaving[k]]);
  }
  if (count < remaining) {  // or else summing afresh takes fewer steps
    append(total, eta, sets_.leaving.segment(first, count), -1);
    if (!total.has_cancelled()) return;
    steps_ -= count;  // a leaver's η was made room for when it joined, so no shift is undone
  }
  while (total.first_unlisted < sets_.times[time].first_event) {
    listed_.push_back(int(total.first_unlisted++));
  }
  const auto has_left = [&](int row) { return sets_.leaves[row] <= time; };
  listed_.erase(std::remove_if(listed_.begin(), listed_.end(), has_left), listed_.end());
  total.sum = total.peak = 0;
  append(total, eta, Indices::Map(listed_.data(), listed_.size()), 1);
}

void RiskSweep::finish_marks(Span times, const std::vector<Shift>& shifts) {
  Mark* const marks = &marks_[times.first];
  TileArray rest(times.count), total(times.count);
  for (Index i = 0; i < times.count; ++i) {
    rest[i] = keep_[marks[i].before];
    total[i] = keep_[marks[i].after - 1] + share_[marks[i].after - 1];
  }
  rest /= total;
  TileArray log_total = log_of(total);
  const auto shift_at = [&](Index step) {
    const auto has_begun = [step](const Shift& shift) { return shift.first_step <= step; };
    return std::partition_point(shifts.begin(), shifts.end(), has_begun)[-1].value;
  };
  const bool is_shifted = shifts.size() > 1 || shifts[0].value != 0;
  for (Index i = 0; is_shifted && i < times.count; ++i) {
    const double shift = shift_at(marks[i].after - 1);
    rest[i] *= std::exp(shift_at(marks[i].before) - shift);
    log_total[i] += shift;
  }
  for (Index i = 0; i < times.count; ++i) {
    marks[i].rest = rest[i];
    marks[i].log_total = log_total[i];
  }
}

}  // namespace steadfit

// Counts those at risk and their events as time passes, for curves and tests without a model.
#pragma once

#include "base/counting_sort.hpp"

namespace steadfit {

// One entry for each row. Times are ranks from 0, so that ties are already decided.
struct FollowUp {
  Indices stop;
  Indices start;      // optional: the row is at risk in (start, stop]
  Indices event;      // 0 or 1
  Indices competing;  // optional, 0 or 1
  Vector frequency;   // optional. Whole numbers, so their running sums are exact
};

// At one time, for each group.
struct Counts {
  std::vector<double> at_risk, events, competing;
};

// The rows, in blocks that are followed separately.
class BlockedFollowUp {
 public:
  // `block` has codes from 0, or is empty for one block. The rows must outlive this.
  BlockedFollowUp(const FollowUp& rows, const Indices& block)
      : rows_(rows), by_stop_(sorted(rows.stop, block)) {
    if (rows.start.size()) by_start_ = sorted(rows.start, block).items;
  }

  Index blocks() const { return by_stop_.first.size() - 2; }
  Index size_of(Index block) const { return by_stop_.first[block + 1] - by_stop_.first[block]; }

  // Calls visit(time, counts) at each time at which a row of the block starts or stops, in order.
  template <class GroupOf, class Visit>
  void pass(Index block, Index groups, const GroupOf& group_of, const Visit& visit) const {
    const std::vector<double> zeros(groups);
    Counts counts{zeros, zeros, zeros};
    const int end = by_stop_.first[block + 1];
    int leaving = by_stop_.first[block], entering = leaving;
    const auto add = [&](int row, double sign) {
      counts.at_risk[group_of(row)] += sign * copies(row);
    };
    while (!by_start_.size() && entering < end) add(by_stop_.items[entering++], +1);
    for (Index visits = 0; leaving < end; ++visits) {
      if (visits % kTimesBetweenChecks == 0) checkpoint();
      int time = rows_.stop[by_stop_.items[leaving]], next = leaving;
      if (entering < end) time = std::min(time, rows_.start[by_start_[entering]]);
      for (; next < end && rows_.stop[by_stop_.items[next]] == time; ++next) {
        const int row = by_stop_.items[next];
        counts.events[group_of(row)] += copies(row) * rows_.event[row];
        if (rows_.competing.size()) {
          counts.competing[group_of(row)] += copies(row) * rows_.competing[row];
        }
      }
      visit(time, counts);
      for (; leaving < next; ++leaving) {
        const int row = by_stop_.items[leaving];
        add(row, -1);
        counts.events[group_of(row)] = counts.competing[group_of(row)] = 0;
      }
      while (entering < end && rows_.start[by_start_[entering]] == time) {
        add(by_start_[entering++], +1);
      }
    }
  }

 private:
  static constexpr Index kTimesBetweenChecks = 1024;

  static Buckets sorted(const Indices& time, const Indices& block) {
    const auto time_of = [&](int row) { return time[row]; };
    const Buckets by_time =
        counting_sort(first_integers(time.size()), time.maxCoeff() + 1, time_of);
    const auto block_of = [&](int row) { return block.size() ? block[row] : 0; };
    return counting_sort(by_time.items, block.size() ? block.maxCoeff() + 1 : 1, block_of);
  }

  double copies(int row) const { return rows_.frequency.size() ? rows_.frequency[row] : 1; }

  const FollowUp& rows_;
  Buckets by_stop_;
  Indices by_start_;
};

}  // namespace steadfit

// Risk sets in which a row's weight or columns change with time, without a row for each time.
//
// A chain is a list of rows that only grows as it passes through the event times, in either
// direction, and whose rows all change alike. Each step adds one row. The state of a chain at an
// event time is one part of that time's risk set, where its risks are multiplied by a factor and
// its columns are shifted. None of this depends on the coefficients.
#pragma once

#include "base/counting_sort.hpp"
#include "models/cox/risk_sets.hpp"

namespace steadfit {

struct RiskChains {
  RiskChains(const SurvivalData& data, Ties ties);

  // Adds a chain of sorted rows, each of which joins at the time given. It passes from the first
  // of those times to `last`, upwards or downwards, and the rows come in that order.
  struct Member {
    int row, joins;
  };
  void add_chain(const std::vector<Member>& members, int last, int label);
  // Puts the parts in order. The factors and shifts are set after this.
  void finish();

  Index steps() const { return Index(row.size()); }
  Index parts() const { return Index(part.size()); }
  // Set 2t is the risk set of time t. Set 2t + 1 is the same without its events, which only
  // Efron's method needs, and is otherwise empty.
  Index set_count() const { return 2 * Index(sets.times.size()); }
  Span parts_of(Index set) const {
    return {first_part[set], first_part[set + 1] - first_part[set]};
  }

  // Goes from the first step to the last. After each, it visits the parts that end there.
  template <class AtPart, class AtStep>
  void walk(const AtPart& at_part, const AtStep& at_step) const {
    Index step = 0;
    for (const Index k : by_step) {
      for (; step <= part[k].step; ++step) {
        if (step % (16 * kTileRows) == 0) checkpoint();
        at_step(step, Index{row[step]});
      }
      at_part(k);
    }
  }

  // Goes from the last step to the first. Before each, it visits the parts that end there.
  template <class AtPart, class AtStep>
  void walk_back(const AtPart& at_part, const AtStep& at_step) const {
    for (Index step = steps() - 1, next = parts() - 1; step >= 0; --step) {
      if (step % (16 * kTileRows) == 0) checkpoint();
      for (; next >= 0 && part[by_step[next]].step == step; --next) {
        at_part(Index{by_step[next]});
      }
      at_step(step, Index{row[step]});
    }
  }

  RiskSets sets;

  // For each step.
  std::vector<int> row;
  std::vector<char> starts_chain;
  std::vector<double> observed;  // the row's weight, if this step adds it at its own event
  Vector log_weight;

  struct Part {
    int step, set;
    int label;        // of its chain
    double observed;  // the weight of its events
    int time() const { return set / 2; }
  };
  std::vector<Part> part;  // in the order of their sets
  Indices first_part;      // of each set
  Indices by_step;         // the parts in the order of their steps
  Vector log_factor;       // for each part, and optional
  Indices shifted;         // the user's columns that are shifted, if any
  RowMatrix shift;         // for each part and each of those
};

}  // namespace steadfit

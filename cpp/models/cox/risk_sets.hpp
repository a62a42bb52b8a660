// Who is at risk at each event time. None of it depends on the covariates or the coefficients.
#pragma once

#include "base/types.hpp"

namespace steadfit {

enum class Ties { kBreslow, kEfron };

// One entry for each of the user's rows. Optional vectors may be empty.
struct SurvivalData {
  Indices stop;      // times as ranks from 0, so that ties are already decided
  Indices start;     // optional: the row is at risk in (start, stop]
  Indices event;     // 0 or 1
  Indices stratum;   // optional, from 0
  Vector weight;     // optional: weights × frequencies, all positive
  Vector frequency;  // optional
  Vector offset;     // optional
};

// Rows are sorted by stratum and then from the latest time to the earliest, so that a sweep meets
// each row as it joins the risk set. Rows that are never at risk at an event time come last.
struct RiskSets {
  RiskSets(const SurvivalData& data, Ties ties);

  struct EventTime {
    int first_event;  // rows [the previous time's end, first_event) join without an event
    int end;          // rows [first_event, end) have their event now
    int stratum;
    int risk_rows;  // Efron: one for each tied event, repeats included. Breslow: one
    double weight;  // of all the events
  };

  Index rows() const { return order.size(); }
  // The first row that joins for time t.
  int first_row(Index t) const { return t ? times[t - 1].end : 0; }
  Index rows_at_risk() const { return first_row(times.size()); }
  bool starts_stratum(Index t) const { return t == 0 || times[t].stratum != times[t - 1].stratum; }
  double weight_of(Index row) const { return weight.size() ? weight[row] : 1; }
  // Of each event time, and then their number.
  Indices first_risk_rows() const;

  // Each sorted row is at risk at the times t with enters ≤ t < leaves.
  struct Intervals {
    Indices enters, leaves;
  };
  Intervals intervals() const;
  // The data of these sorted rows alone, which ascend.
  SurvivalData data_of(const Indices& rows) const;

  Ties ties;
  Indices order;  // the user's row behind each sorted row
  std::vector<EventTime> times;
  Vector weight, frequency, offset;  // sorted, and optional

  // With start times only: the time at which each row is no longer at risk, and the rows in that
  // order. The rows that leave at time t are leaving[first_leaving[t] … first_leaving[t + 1]).
  Indices leaves, leaving, first_leaving;
};

}  // namespace steadfit

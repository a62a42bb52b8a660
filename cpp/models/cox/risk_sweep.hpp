// The risk sets at given linear predictors, as a sweep of steps that each add or remove one row.
//
// A step turns any risk-weighted mean into  keep · mean + share · (the row's value),  with
// share = ±r/S0 and keep = 1 − share. Only these ratios are stored, so nothing that uses the sweep
// can overflow, however far apart the linear predictors are.
#pragma once

#include "base/chunks.hpp"
#include "models/cox/risk_sets.hpp"

namespace steadfit {

class RiskSweep {
 public:
  // Its parts suit a design of this width.
  explicit RiskSweep(const RiskSets& sets, Index width = 1);

  // What threads take in turn. No part ends among the events of one time.
  struct Part {
    Span rows;   // that join
    Span times;  // whose events are among those
    Span steps;
  };
  // What a caller does for each part while that is in the cache.
  struct Visitor {
    std::function<void(Span rows)> predict;             // writes their η
    std::function<void(Index part, int worker)> swept;  // may be called again for the same part
    double nanoseconds;                                 // of the whole run
  };

  // Sweeps at η (offsets included) for the sorted rows at risk. Returns false if start/stop rows
  // of wildly different risk would take too long to sum accurately.
  bool run(const Vector& eta, const Visitor& visitor);
  bool run(const Vector& eta);

  // The state of the sweep at one event time.
  struct Mark {
    int before;        // steps made before its events join
    int after;         // and after
    double rest;       // the part of S0 that its events do not hold
    double log_total;  // log S0, events included
  };

  const RiskSets& sets() const { return sets_; }
  const std::vector<Part>& parts() const { return parts_; }
  Part whole() const { return {{0, sets_.rows_at_risk()}, {0, marks_.size()}, {0, steps_}}; }
  Index steps() const { return steps_; }
  // Without start times, step s adds row s.
  bool in_row_order() const { return row_.size() == 0; }
  Index row(Index step) const { return in_row_order() ? step : row_[step]; }
  const Indices& rows() const { return row_; }
  const Vector& keep() const { return keep_; }
  const Vector& share() const { return share_; }
  const Eigen::VectorX<Mark>& marks() const { return marks_; }

 private:
  struct Total;
  struct Shift {
    Index first_step;
    double value;
  };

  void reserve_steps(Index count);
  // Each row's weight · exp(η). In row order its step's share will take its place.
  double* risks() { return in_row_order() ? share_.data() : risks_.data(); }
  void find_risks(const Vector& eta, Span rows);
  void take_steps(Total& total, const Vector& eta, Part& part);
  template <class List>
  void append(Total& total, const Vector& eta, const List& rows, double sign);
  void remove_leavers(Total& total, const Vector& eta, Index time);
  void finish_marks(Span times, const std::vector<Shift>& shifts);

  const RiskSets& sets_;
  std::vector<Part> parts_;
  std::vector<std::vector<Shift>> shifts_;  // of each part
  Index steps_ = 0;
  Indices row_;
  Vector keep_, share_, risks_;
  Eigen::VectorX<Mark> marks_;  // a std::vector would clear them all on one thread
  // With start times, every row now at risk is in this list, or has joined since it was made.
  std::vector<int> listed_;
};

}  // namespace steadfit

// Conditional logistic regression: each group's likelihood, given its number of cases.
#pragma once

#include "models/conditional/set.hpp"
#include "models/grouped.hpp"

namespace steadfit {

// One entry a row. Optional vectors may be empty.
struct MatchedRows {
  Indices group;   // from 0
  Vector cases;    // among the row's observations
  Vector repeats;  // optional: how many those are
  Vector weight;   // optional, and the same throughout a group
  Vector offset;   // optional
  Indices levels;  // optional: as in SetRows, and the same throughout a group

  MatchedRows of_rows(const Indices& rows) const;
};

// A group carries information if it has both cases and controls.
struct MatchedSets {
  explicit MatchedSets(const MatchedRows& given);

  double weight_of(Index set) const {
    return rows.weight.size() ? rows.weight[grouping[set].first] : 1;
  }
  // `x` and `eta` cover all the sorted rows.
  SetRows at(Index set, const Tile& x, const Vector& eta) const {
    return with(set, tile_at(x, grouping[set]), eta);
  }
  // The same, where `own` has only the set's rows.
  SetRows with(Index set, const Tile& own, const Vector& eta) const;

  Grouping grouping;
  MatchedRows rows;       // sorted
  Vector cases, repeats;  // each set's totals
  double steps = 0;       // about how many the sets of many levels have in all
};

class Conditional final : public GroupedModel {
 public:
  Conditional(DesignPtr design, std::shared_ptr<const MatchedSets> sets)
      : GroupedModel(std::move(design)), sets_(std::move(sets)) {}

  static std::shared_ptr<Conditional> read(const std::vector<ColumnView>& columns,
                                           const MatchedRows& rows);

  const MatchedSets& sets() const { return *sets_; }
  // Writes Zθ + offset for these rows.
  void predict(const Vector& padded_theta, Span rows, Vector& eta) const;
  // For each row, given its set's number of cases.
  Vector expected_cases(const Vector& theta) const;

  const Grouping& grouping() const override { return sets_->grouping; }
  std::unique_ptr<Likelihood> likelihood() const override;
  Information information_kind() const override { return Information::kObserved; }
  double pass_time() const override;
  ModelPtr with_design(DesignPtr design) const override;
  ModelPtr with_rows(const Indices& rows) const override;
  ProblemPtr subsample(const Indices& rows) const override;

  std::unique_ptr<Shares> shares(const Vector& theta, const Matrix& root) const override;
  CurvatureBound curvature_bound(const Vector&, const Matrix&) const override;
  double minus_twice_loglik(double loglik, double) const override { return -2 * loglik; }
  double dispersion(double, double) const override { return 1; }

 private:
  std::shared_ptr<const MatchedSets> sets_;
};

}  // namespace steadfit

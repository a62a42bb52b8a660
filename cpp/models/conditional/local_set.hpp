// One set of a sparse design, on only the columns that its rows touch. Its terms then cost the same
// however wide the design is.
#pragma once

#include "base/factors.hpp"
#include "base/sparse_columns.hpp"
#include "models/conditional/sums.hpp"

namespace steadfit {

class LocalSet {
 public:
  // The design must outlive it.
  explicit LocalSet(const Design& design) : design_(design), touched_(design.cols()) {}

  // These rows. For a dense design they are its own, and columns() is of no use.
  Tile read(Span rows);
  Tile read(const std::vector<int>& rows);
  // The design's column behind each of the last result's.
  const std::vector<int>& columns() const { return touched_.levels; }

 private:
  template <class RowAt>
  Tile read_sparse(Index count, const RowAt& row_at);

  const Design& design_;
  LevelTally touched_;
  RowMatrix rows_;
};

// The sums of sums.hpp over the whole design, of sets that each come on their own columns.
class LocalExpansion {
 public:
  LocalExpansion(Index columns, Derivatives derivatives);
  void add(const SetRows& set, double weight, const std::vector<int>& columns);
  SetSums take() { return std::move(sums_); }

 private:
  Derivatives derivatives_;
  SetSums sums_;
  std::optional<SetExpansion> own_;
  Index width_ = 0;
};

class LocalPenalty {
 public:
  // The inverse information must outlive it.
  explicit LocalPenalty(const Matrix& covariance)
      : covariance_(covariance), sum_{Vector::Zero(covariance.cols()), 0} {}
  LocalPenalty(const LocalPenalty&) = delete;  // own_ refers to inverse_
  void add(const SetRows& set, double weight, const std::vector<int>& columns);
  PenaltyGradient take() { return std::move(sum_); }

 private:
  const Matrix& covariance_;
  PenaltyGradient sum_;
  InverseInformation inverse_;
  std::optional<SetPenalty> own_;
};

}  // namespace steadfit

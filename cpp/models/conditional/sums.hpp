// Sums of the terms of many sets. Their rows are collected into tiles, however small the sets are.
#pragma once

#include "models/conditional/many_levels.hpp"

namespace steadfit {

// Finds any set's terms by the method that suits it.
class SetEvaluator {
 public:
  SetTerms& operator()(const SetRows& set, Derivatives derivatives);

 protected:
  ManyCases many_;
  ManyLevels many_levels_;
  SetTerms terms_;
};

// The score is padded, and the information is a Gram matrix as add_gram() leaves it.
struct SetSums {
  double loglik;
  Vector score;
  RowMatrix gram;

  void operator+=(const SetSums& other) {
    loglik += other.loglik;
    score += other.score;
    gram += other.gram;
  }
  Expansion expansion(Index size) const { return {loglik, score.head(size), symmetric(gram)}; }
};

class SetExpansion : private SetEvaluator {
 public:
  SetExpansion(Index columns, Derivatives derivatives);
  void add(const SetRows& set, double weight);
  // The sums since the last call.
  SetSums take();

 private:
  double* next_row(double residual, double weight);
  void flush();

  Derivatives derivatives_;
  SetSums sums_;
  RowMatrix rows_;
  double residual_[kTileRows], weight_[kTileRows];
  Index filled_ = 0;
};

class SetPenalty : private SetEvaluator {
 public:
  explicit SetPenalty(const InverseInformation& inverse);
  void add(const SetRows& set, double weight);
  // The sums since the last call. The trace is padded.
  PenaltyGradient take();

 private:
  void flush();

  const InverseInformation& inverse_;
  PenaltyGradient sum_;
  RowMatrix rows_;
  TileArray slope_;
  Index filled_ = 0;
};

}  // namespace steadfit

// Rows sorted into groups, for models in which each group has an intercept of its own.
#pragma once

#include "base/chunks.hpp"

namespace steadfit {

using Mask = Eigen::ArrayX<bool>;

// The inverse of an order: where each row comes in it.
Indices positions_in(const Indices& order);

// The rows that carry information come first, group by group. The others belong to no group.
class Grouping {
 public:
  // Both have an entry for each row as given. Codes start at 0.
  Grouping(const Indices& codes, const Mask& informative);

  const Indices& order() const { return order_; }  // the given row behind each sorted one
  Indices positions() const { return positions_in(order_); }
  Index count() const { return first_.size() - 1; }
  Span operator[](Index group) const { return {first_[group], first_[group + 1] - first_[group]}; }
  Index rows() const { return first_[count()]; }  // that are in a group
  Index group_of(Index row) const {
    return std::upper_bound(first_.begin(), first_.end(), row) - first_.begin() - 1;
  }

  // At least one run of whole groups, of about `fewest_rows` rows or more. They depend on the
  // data's shape alone, as Chunks do.
  std::vector<Span> runs(Index fewest_rows) const;
  Span rows_of(Span run) const {
    return {first_[run.first], first_[run.end()] - first_[run.first]};
  }

 private:
  Indices order_, first_;
};

}  // namespace steadfit

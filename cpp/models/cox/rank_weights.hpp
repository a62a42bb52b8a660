// The weight held at each rank, with Fenwick's tree for the weight below a rank.
#pragma once

#include <vector>

namespace steadfit {

// A weight is a number, or an array of them for several samples at once.
template <class Weight>
class RankWeights {
 public:
  RankWeights(int ranks, const Weight& zero)
      : at_(ranks, zero), tree_(ranks + 1, zero), total_(zero) {}

  void add(int rank, const Weight& weight) {
    total_ += weight;
    at_[rank] += weight;
    for (std::size_t node = rank + 1; node < tree_.size(); node += node & (~node + 1)) {
      tree_[node] += weight;
    }
  }

  const Weight& total() const { return total_; }
  const Weight& at(int rank) const { return at_[rank]; }
  Weight below(int rank) const {
    Weight sum = tree_[0];  // which stays 0
    for (int node = rank; node > 0; node &= node - 1) sum += tree_[node];
    return sum;
  }

 private:
  std::vector<Weight> at_, tree_;
  Weight total_;
};

}  // namespace steadfit

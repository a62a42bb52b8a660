// A set whose observations fall in three or more levels, given how many fall in each (Chamberlain
// 1980). It has a row for each choice: a level that some like observations might have had.
//
// The observations choose in turn, so an arrangement is a path through the vectors s of counts so
// far. Let Z(s) sum exp(Σ η) over the ways to finish from s. A step to s′ by the choice x then has
// the chance π = exp(η) Z(s′) / Z(s). With μ(s) the mean of the Σ x that is still to come,
//
//     d = x + μ(s′) − μ(s)
//
// is what the step reveals about Σ x. The d of a path are uncorrelated, so if P is the chance of
// taking a step, and the sums are over all steps,
//
//     l = Σ y η − log Z(0)          I = Σ P d dᵀ
//     tr(A ∂I/∂θ) = Σ P (dᵀA d + v(s′) + 2 dᵀA f(s)) d
//
// where v(s) is the mean of the Σ dᵀA d still to come, and f(s) that of the Σ d so far. I is a sum
// of squares, so it keeps its digits however nearly certain the outcome is.
#pragma once

#include "models/conditional/many_cases.hpp"

namespace steadfit {

// It holds the workspace, and the steps of the last set.
class ManyLevels {
 public:
  // The spreads, which are the d, come only with the information.
  void find_terms(const SetRows& set, Derivatives derivatives, SetTerms& terms);
  // For the last set, whose terms were found with the information.
  void add_penalty_gradient(const SetTerms& terms, double weight, const InverseInformation& inverse,
                            PenaltyGradient& sum);

 private:
  struct Step {
    int from, to, choice;
    double chance;  // π
  };

  void list_steps(const SetRows& set);
  double weigh_steps(const SetRows& set);  // returns log Z(0)
  void find_residuals(const SetRows& set, SetTerms& terms);
  void find_spreads(const SetRows& set, SetTerms& terms);
  Index states() const { return Index(first_step_.size()) - 1; }

  std::vector<Step> steps_;  // in the order of the states that they leave, and each leads onwards
  std::vector<int> first_step_;
  std::vector<int> counts_, counted_, first_choice_;
  std::vector<double> log_ways_, reached_, to_come_;  // log Z, the chance of s, and v
  std::vector<double> means_, pulled_;                // a padded row for each state, and each step
};

}  // namespace steadfit

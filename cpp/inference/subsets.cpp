// Branch and bound on the tree of Furnival and Wilson (1974). No model inside M has a higher
// log-likelihood than the supremum over M, whatever its penalty, and none in a branch has fewer
// coefficients than the terms that the branch has fixed.
//
// Work is done in batches whose makeup does not depend on the number of threads.
#include "inference/subsets.hpp"

#include <algorithm>

#include "inference/subsets_bound.hpp"
#include "inference/subsets_ranking.hpp"

namespace steadfit {
namespace {

// Leaving out one term of a branch, and with it those that need it.
struct Cut {
  int term;
  Index width;       // of the term alone
  double statistic;  // Wald's
  double harm;       // a guess at how much the criterion rises
  double ceiling;    // on the log-likelihood of every model of the branch that lacks the term
  Vector start;
};

// The models that have all of `fixed`, and some but not all of the rest of `terms`.
struct Branch {
  TermSet terms, fixed;
  double ceiling;
  Envelope envelope;
  double overlap;         // of the cuts
  std::vector<Cut> cuts;  // most harmful first, so that the largest branches have the worst bounds
};

class Search {
 public:
  Search(const Submodels& models, Ranking& ranking, const Model& full, const Vector& start)
      : models_(models),
        ranking_(ranking),
        span_(predictor_span(full.design())),
        // Log-likelihoods are summed less that of a perfect fit.
        root_(models.model(models.all()), start, 0, span_) {}

  // Returns the number of models bounded.
  Index run() {
    constexpr Index kBatch = 16;
    const TermSet all = models_.all();
    std::vector<Branch> stack{branch(root_, all, 0, Vector::Zero(models_.term_count()))};
    ranking_.nominate(all, ranking_.bound(root_.value(), all));
    step_from(likely_terms(stack.front()));
    ranking_.settle();
    while (!stack.empty()) {
      const Index count = std::min<Index>(kBatch, stack.size()), first = stack.size() - count;
      std::vector<std::vector<Branch>> children(count);
      parallel_for(count, 2 * double(count) * models_.fit_time(),
                   [&](Index k, int) { children[k] = divide(stack[first + k]); });
      stack.resize(first);
      for (std::vector<Branch>& siblings : children) {
        for (Branch& child : siblings) {
          ranking_.nominate(child.terms, ranking_.bound(child.ceiling, child.terms));
          if (!child.cuts.empty()) stack.push_back(std::move(child));
        }
      }
      ranking_.settle();
    }
    return bounded_;
  }

 private:
  Ceiling ceiling_of(TermSet terms, const Vector& start, double known) {
    add_progress(1);
    ++bounded_;
    return Ceiling(models_.model(terms), start, known, span_);
  }

  // Removes terms from a model whose ceiling is known. The start has only the columns that remain.
  Removal remove(const Ceiling& ceiling, TermSet terms, TermSet dropped) const {
    Removal removal = ceiling.without(models_.positions(dropped, terms));
    Vector spread(models_.width(models_.all()));
    spread(models_.columns(terms)) = removal.coefficients;
    removal.coefficients = spread(models_.columns(terms & ~dropped));
    return removal;
  }

  // `known` holds for each term a ceiling on the models that lack it.
  Branch branch(const Ceiling& ceiling, TermSet terms, TermSet fixed, const Vector& known) const {
    Branch branch{terms, fixed, ceiling.value(), ceiling.envelope(), 1, {}};
    if (!ranking_.admits(ranking_.bound(branch.ceiling, fixed))) return branch;
    const double whole = ranking_.bound(branch.ceiling, terms);
    std::vector<Matrix> normals;
    for (int term = 0; term < models_.term_count(); ++term) {
      if (!(terms & ~fixed & only(term))) continue;
      const TermSet dropped = terms & models_.with_dependents(term);
      Removal removal = remove(ceiling, terms, dropped);
      const double sure =
          std::min({branch.ceiling, known[term], branch.envelope.beyond(removal.statistic)});
      const double likely = std::min(sure, branch.ceiling - removal.statistic / 2);
      const double harm = ranking_.bound(likely, terms & ~dropped) - whole;
      const Index width = models_.width(only(term)) - models_.width(0);
      branch.cuts.push_back(
          {term, width, removal.statistic, harm, sure, std::move(removal.coefficients)});
      normals.push_back(std::move(removal.normals));
    }
    branch.overlap = overlap(normals);
    std::stable_sort(branch.cuts.begin(), branch.cuts.end(),
                     [](const Cut& a, const Cut& b) { return a.harm > b.harm; });
    return branch;
  }

  // Whether a model that makes this cut and has `fixed` could be among the best. Each further
  // column that it leaves out saves its cost, but takes it further from the parent's maximum.
  bool is_promising(const Branch& parent, const Cut& cut, TermSet fixed) const {
    if (!ranking_.admits(ranking_.bound(cut.ceiling, fixed))) return false;
    std::vector<double> shares{0};  // of the statistics, column by column
    for (const Cut& other : parent.cuts) {
      if (&other == &cut || (fixed & only(other.term))) continue;
      shares.insert(shares.end(), other.width, other.statistic / double(other.width));
    }
    std::sort(shares.begin(), shares.end());
    Index width = models_.width(parent.terms) - cut.width;
    double sum = cut.statistic;
    for (const double share : shares) {
      sum += share;
      const double ceiling = std::min(cut.ceiling, parent.envelope.beyond(sum / parent.overlap));
      if (ranking_.admits(ranking_.bound_at(ceiling, width--))) return true;
    }
    return false;
  }

  // Child k makes cut k and fixes the terms of the cuts before it.
  std::vector<Branch> divide(const Branch& parent) {
    struct Child {
      TermSet terms, fixed;
      Ceiling ceiling;
    };
    std::vector<Child> children;
    Vector known = Vector::Zero(models_.term_count());
    TermSet fixed = parent.fixed;
    for (const Cut& cut : parent.cuts) {
      known[cut.term] = cut.ceiling;
      if (!(fixed & only(cut.term)) && is_promising(parent, cut, fixed)) {
        const TermSet terms = parent.terms & ~models_.with_dependents(cut.term);
        children.push_back({terms, fixed, ceiling_of(terms, cut.start, cut.ceiling)});
        known[cut.term] = children.back().ceiling.value();
      }
      fixed |= models_.with_needs(cut.term);
    }
    std::vector<Branch> branches;
    for (const Child& child : children) {
      branches.push_back(branch(child.ceiling, child.terms, child.fixed, known));
    }
    return branches;
  }

  TermSet likely_terms(const Branch& root) const {
    TermSet terms = 0;
    for (const Cut& cut : root.cuts) {
      if (cut.harm > 0) terms |= models_.with_needs(cut.term);
    }
    return terms;
  }

  // A stepwise search nominates good models early, so that the tree is pruned from its start.
  void step_from(TermSet terms) {
    const int count = models_.term_count();
    for (double reached = kInfinity;;) {
      std::vector<std::pair<double, TermSet>> near(count + 1);
      parallel_for(count + 1, count * models_.fit_time(), [&](Index k, int) {
        const int term = int(k);
        const TermSet other = term == count        ? terms
                              : terms & only(term) ? terms & ~models_.with_dependents(term)
                                                   : terms | models_.with_needs(term);
        const Removal removal = remove(root_, models_.all(), models_.all() & ~other);
        const Ceiling ceiling = ceiling_of(other, removal.coefficients, root_.value());
        near[k] = {ranking_.bound(ceiling.value(), other), other};
      });
      for (const auto& [bound, other] : near) ranking_.nominate(other, bound);
      const auto [least, best] = *std::min_element(near.begin(), near.end());
      if (best == terms || !(least < reached)) return;
      reached = least;
      terms = best;
    }
  }

  const Submodels& models_;
  Ranking& ranking_;
  const double span_;
  const Ceiling root_;
  std::atomic<Index> bounded_{0};
};

void enumerate(const Submodels& models, Ranking& ranking) {
  constexpr TermSet kBatch = 1024;
  for (TermSet terms = 0; terms <= models.all(); ++terms) {
    if (models.is_allowed(terms)) ranking.nominate(terms, -kInfinity);
    if ((terms + 1) % kBatch == 0 || terms == models.all()) ranking.settle();
  }
}

}  // namespace

BestSubsets best_subsets(const Model& full, double penalty, const Vector& start, const Terms& terms,
                         const Criterion& criterion, Index top) {
  const Submodels models(full, terms);
  Ranking ranking(models, penalty, criterion, top);
  Index bounded = 0;
  if (criterion.penalized || TermSet(top) > models.all()) {
    enumerate(models, ranking);
  } else {
    bounded = Search(models, ranking, full, start).run();
  }
  return {ranking.subsets(), bounded + ranking.fitted()};
}

}  // namespace steadfit

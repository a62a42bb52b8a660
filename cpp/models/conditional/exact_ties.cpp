#include "models/conditional/exact_ties.hpp"

#include "base/counting_sort.hpp"
#include "base/linalg.hpp"
#include "models/conditional/local_set.hpp"
#include "models/shares.hpp"

namespace steadfit {

TiedRows TiedRows::of_rows(const Indices& rows) const {
  return {stop(rows),
          optional_rows(start, rows),
          stratum(rows),
          events(rows),
          untied(rows),
          optional_rows(repeats, rows),
          optional_rows(offset, rows)};
}

TiedRiskSets::TiedRiskSets(TiedRows given)
    : rows(std::move(given)), has_untied_events(rows.untied.any()) {
  const Index count = rows.stop.size();
  const int last = rows.stop.maxCoeff();
  const Buckets by_time =
      counting_sort(first_integers(count), last + 1, [&](int i) { return last - rows.stop[i]; });
  latest_first = counting_sort(by_time.items, rows.stratum.maxCoeff() + 1, [&](int i) {
                   return rows.stratum[i];
                 }).items;
  double events = 0;
  for (Index k = 0, first = 0; k < count; ++k) {
    const int row = latest_first[k], next = latest_first[std::min(k + 1, count - 1)];
    events += rows.events[row];
    const bool ends_stratum = next == row || rows.stratum[next] != rows.stratum[row];
    if (!ends_stratum && rows.stop[next] == rows.stop[row]) continue;
    most_events = std::max(most_events, events);
    if (std::exchange(events, 0) > 0) sets.push_back({first, k + 1 - first});
    if (ends_stratum) first = k + 1;
  }
}

class ExactTiesLikelihood final : public Likelihood {
 public:
  explicit ExactTiesLikelihood(const ExactTies& model)
      : model_(model), tied_(*model.tied_), untied_(model.untied_->likelihood()) {
    const SparseColumns* const sparse = model.design().sparse();
    if (!sparse) return;
    for (const Span set : tied_.sets) {  // now, and not after the time that smaller sets take
      const Index reached = sparse->dense().cols() + set.count * sparse->most_entries();
      require_room_for_dense(set.count, std::min(model.size(), reached));
    }
  }

  Expansion expand(const Vector& theta, Derivatives derivatives) override {
    const bool wants_information = derivatives == Derivatives::kInformation;
    if (wants_information) expanded_at_ = theta;
    const auto whole = [&] { return SetExpansion(theta.size(), derivatives); };
    const auto local = [&] { return LocalExpansion(theta.size(), derivatives); };
    const SetSums sums =
        is_sparse() ? sum_over_sets<true>(theta, local) : sum_over_sets<false>(theta, whole);
    Expansion sum = sums.expansion(theta.size());
    if (!tied_.has_untied_events) return sum;
    const Expansion rest = untied_->expand(theta, derivatives);
    if (!std::isfinite(rest.loglik)) return {};
    sum.loglik += rest.loglik;
    sum.score += rest.score;
    if (wants_information) sum.information += rest.information;
    return sum;
  }

  PenaltyGradient penalty_gradient(const Matrix& root) override {
    PenaltyGradient sum;
    if (is_sparse()) {
      const Matrix covariance = times_own_transpose(root);
      sum = sum_over_sets<true>(expanded_at_, [&] { return LocalPenalty(covariance); });
    } else {
      const InverseInformation inverse(root);
      sum = sum_over_sets<false>(expanded_at_, [&] { return SetPenalty(inverse); });
    }
    sum.trace.conservativeResize(root.cols());
    if (tied_.has_untied_events) sum += untied_->penalty_gradient(root);
    return sum;
  }

 private:
  bool is_sparse() const { return model_.design().sparse(); }

  // Each part takes every so many sets, since they grow along a stratum.
  template <bool IsLocal, class Start>
  auto sum_over_sets(const Vector& theta, const Start& start) -> decltype(start().take()) {
    constexpr Index kMostParts = 16;
    const Index count = tied_.sets.size(), parts = std::clamp<Index>(count, 1, kMostParts);
    const TiedRows& rows = tied_.rows;
    const Vector padded_theta = padded(theta);
    Vector predictors(model_.rows());
    for_each_tile({0, model_.rows()}, [&](Span tile) {
      slice(predictors, tile) = model_.design().times(tile, padded_theta);
    });
    if (rows.offset.size()) predictors += rows.offset;
    return parallel_sum(parts, model_.pass_time(), [&](Index part, int) {
      auto sum = start();
      std::vector<int> members;
      LocalSet local(model_.design());
      std::vector<double> eta, cases, repeats;
      for (Index k = part; k < count; k += parts) {
        checkpoint();
        const auto listed = slice(tied_.latest_first, tied_.sets[k]);
        const int time = rows.stop[listed[listed.size() - 1]];
        members.clear(), eta.clear(), cases.clear(), repeats.clear();
        double total_cases = 0, total_repeats = 0;
        for (const int row : listed) {
          if (rows.start.size() && rows.start[row] >= time) continue;
          members.push_back(row);
          eta.push_back(predictors[row]);
          total_cases += cases.emplace_back(rows.stop[row] == time ? rows.events[row] : 0);
          total_repeats += repeats.emplace_back(rows.repeats.size() ? rows.repeats[row] : 1);
        }
        if (total_cases == total_repeats) continue;
        const SetRows set{raw_rows(local.read(members)),
                          eta.data(),
                          cases.data(),
                          repeats.data(),
                          total_cases,
                          total_repeats};
        if constexpr (IsLocal) {
          sum.add(set, 1, local.columns());
        } else {
          sum.add(set, 1);
        }
      }
      return sum.take();
    });
  }

  const ExactTies& model_;
  const TiedRiskSets& tied_;
  std::unique_ptr<Likelihood> untied_;
  Vector expanded_at_;
};

std::unique_ptr<Likelihood> ExactTies::likelihood() const {
  return std::make_unique<ExactTiesLikelihood>(*this);
}

double ExactTies::pass_time() const {
  constexpr double kTimeForARow = 100;
  double visits = 0;
  for (const Span set : tied_->sets) visits += set.count;
  return untied_->pass_time() + kTimeForARow * visits;
}

ModelPtr ExactTies::with_design(DesignPtr design) const {
  return std::make_shared<ExactTies>(untied_->with_design(std::move(design)), tied_);
}

ModelPtr ExactTies::with_rows(const Indices& rows) const {
  ModelPtr untied = untied_->with_rows(rows);
  auto tied = std::make_shared<TiedRiskSets>(tied_->rows.of_rows(rows(untied->order())));
  return std::make_shared<ExactTies>(std::move(untied), std::move(tied));
}

std::unique_ptr<Shares> ExactTies::shares(const Vector&, const Matrix&) const {
  throw Refusal(
      "With ties='exact' a row has no share of the score or the information, which sandwiches, "
      "leverages and influences need. Use ties='efron'.");
}

CurvatureBound ExactTies::curvature_bound(const Vector&, const Matrix&) const {
  return {1, 2 * std::max(1.0, tied_->most_events)};
}

}  // namespace steadfit

#include "models/conditional/sparse_likelihood.hpp"

#include "base/counting_sort.hpp"
#include "base/linalg.hpp"
#include "models/conditional/local_set.hpp"

namespace steadfit {
namespace {

class SparseConditionalLikelihood final : public Likelihood {
 public:
  explicit SparseConditionalLikelihood(const Conditional& model)
      : model_(model),
        size_(model.size()),
        runs_(model.grouping().runs(model.design().chunks()[0].count)),
        eta_(allocate<Vector>(model.grouping().rows())) {
    if (const Index count = model.unsearched()) {
      const Indices all = first_integers(size_);
      layout_ =
          std::make_shared<LevelLayout>(LevelLayout{all.head(count), all.tail(size_ - count), 0});
    }
  }

  Expansion expand(const Vector& theta, Derivatives derivatives) override {
    if (derivatives == Derivatives::kInformation) expanded_at_ = theta;
    return sum_over_sets(theta, [&] { return LocalExpansion(size_, derivatives); })
        .expansion(size_);
  }

  PenaltyGradient penalty_gradient(const Matrix& root) override {
    const Matrix covariance = times_own_transpose(root);
    PenaltyGradient result = sum_over_sets(expanded_at_, [&] { return LocalPenalty(covariance); });
    if (!layout_) return result;
    const Vector terms = model_.design().extent().cwiseAbs2().cwiseProduct(covariance.diagonal());
    result.within_variance =
        std::min(result.predictor_variance, terms.tail(layout_->rest.size()).sum());
    result.layout = layout_;
    return result;
  }

 private:
  template <class Start>
  auto sum_over_sets(const Vector& theta, const Start& start) -> decltype(start().take()) {
    const MatchedSets& sets = model_.sets();
    return parallel_sum(runs_.size(), model_.pass_time(), [&](Index run, int) {
      auto sum = start();
      model_.predict(padded(theta), sets.grouping.rows_of(runs_[run]), eta_);
      LocalSet local(model_.design());
      for (Index set = runs_[run].first; set < runs_[run].end(); ++set) {
        const SetRows rows = sets.with(set, local.read(sets.grouping[set]), eta_);
        sum.add(rows, sets.weight_of(set), local.columns());
        if (set % kTileRows == 0 || rows.x.count > kTileRows) checkpoint();
      }
      return sum.take();
    });
  }

  const Conditional& model_;
  const Index size_;
  const std::vector<Span> runs_;
  std::shared_ptr<const LevelLayout> layout_;
  Vector eta_, expanded_at_;
};

}  // namespace

std::unique_ptr<Likelihood> sparse_conditional_likelihood(const Conditional& model) {
  return std::make_unique<SparseConditionalLikelihood>(model);
}

}  // namespace steadfit

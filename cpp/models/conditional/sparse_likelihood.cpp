#include "models/conditional/sparse_likelihood.hpp"

#include "base/linalg.hpp"
#include "models/conditional/cluster_peaks.hpp"
#include "models/conditional/local_set.hpp"
#include "solve/tuning.hpp"

namespace steadfit {
namespace {

// The levels are the sparse columns of 0s and 1s, of however many factors. Sets of choices among
// three or more outcomes are not like logistic rows, so they have none.
std::shared_ptr<const LevelLayout> indicator_layout(const Conditional& model) {
  if (model.sets().steps > 0) return nullptr;
  const Design& design = model.design();
  const SparseRows& entries = design.sparse()->entries();
  std::vector<bool> is_level(design.cols(), true);
  for (const int j : design.sparse()->dense_columns()) is_level[j] = false;
  for (std::size_t k = 0; k < entries.value.size(); ++k) {
    if (entries.value[k] != 1) is_level[entries.column[k]] = false;
  }
  std::vector<int> levels, rest;
  for (int j = 0; j < design.cols(); ++j) (is_level[j] ? levels : rest).push_back(j);
  if (Index(levels.size()) < tuning::kFewestLevels) return nullptr;
  return std::make_shared<LevelLayout>(LevelLayout{
      Indices::Map(levels.data(), levels.size()), Indices::Map(rest.data(), rest.size()), 0, true});
}

class SparseConditionalLikelihood final : public Likelihood {
 public:
  explicit SparseConditionalLikelihood(const Conditional& model)
      : model_(model),
        size_(model.size()),
        runs_(model.grouping().runs(model.design().chunks()[0].count)),
        layout_(indicator_layout(model)),
        eta_(allocate<Vector>(model.grouping().rows())) {}

  Expansion expand(const Vector& theta, Derivatives derivatives) override {
    if (derivatives == Derivatives::kInformation) expanded_at_ = theta;
    return sum_over_sets(theta, [&] { return LocalExpansion(size_, derivatives); })
        .expansion(size_);
  }

  PenaltyGradient penalty_gradient(const Matrix& root) override {
    const Matrix covariance = times_own_transpose(root);
    PenaltyGradient result = sum_over_sets(expanded_at_, [&] { return LocalPenalty(covariance); });
    result.within_variance = result.predictor_variance;
    if (result.predictor_variance > tuning::kSearchVariance) result.layout = layout_;
    return result;
  }

  std::vector<LevelPeak> level_peaks(const Vector& theta, double penalty) override {
    const std::optional<Matrix> factor =
        cholesky(expand(theta, Derivatives::kInformation).information);
    if (!factor) return {};
    return cluster_peaks(model_, *layout_, theta, times_own_transpose(upper_inverse(*factor)),
                         penalty);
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
  const std::shared_ptr<const LevelLayout> layout_;
  Vector eta_, expanded_at_;
};

}  // namespace

std::unique_ptr<Likelihood> sparse_conditional_likelihood(const Conditional& model) {
  return std::make_unique<SparseConditionalLikelihood>(model);
}

}  // namespace steadfit

#include "models/conditional/crossed.hpp"

#include "base/counting_sort.hpp"
#include "base/refusal.hpp"
#include "models/shares.hpp"

namespace steadfit {
namespace {

// Decrements for γ. Without a penalty some effects may diverge, and are followed until their rows
// weigh about the second.
constexpr double kFiniteEffects = 1e-16, kDivergingEffects = 1e-11;

// The whole model's root is upper triangular, so the slopes' whitened directions are its last.
class SlopeShares final : public Shares {
 public:
  SlopeShares(const Model& model, std::unique_ptr<Shares> whole)
      : Shares(model), whole_(std::move(whole)) {}

  RowShares rows(Span tile, RowMatrix& scratch) const override {
    RowMatrix wide(kTileRows, whole_->model().width());
    const RowShares all = whole_->rows(tile, wide);
    const Index size = model().size(), first = whole_->model().size() - size;
    scratch.setZero();
    scratch.topLeftCorner(tile.count, size) = all.direction.middleCols(first, size);
    const Tile z = top_rows(scratch, tile.count);
    return {z, all.score, all.square, all.leverage, z, all.pseudo};
  }
  std::unique_ptr<ClusterShares> by_cluster(const Clusters&) const override {
    throw std::logic_error("clusters are adjusted in the whole model");
  }
  bool has_rank_one_rows() const override { return false; }
  const Shares* with_nuisance() const override { return whole_.get(); }

 private:
  std::unique_ptr<Shares> whole_;
};

}  // namespace

class CrossedLikelihood final : public Likelihood {
 public:
  explicit CrossedLikelihood(const CrossedConditional& model)
      : model_(model),
        whole_(model.whole(), model.joint_->penalty),
        layout_(std::make_shared<LevelLayout>(LevelLayout{{}, first_integers(model.size()), 0})) {}

  Expansion expand(const Vector& theta, Derivatives derivatives) override {
    if (derivatives == Derivatives::kScore) return {};  // it would be no shortcut
    const Point point = model_.whole_point(whole_, theta);
    if (!point.valid()) return {};
    const Index size = theta.size();
    const Matrix corner = point.root.bottomRightCorner(size, size);
    const Matrix factor = product(upper_inverse(corner), model_.to_whole_);
    const auto along_slopes = [&](const Vector& gradient) -> Vector {
      return factor.transpose() * (point.root.rightCols(size).transpose() * gradient);
    };
    penalty_ = {along_slopes(point.gradient - point.score) / kFirthPenalty,
                point.predictor_variance};
    const double own_penalty = -2 * whole_.penalty() * corner.diagonal().array().log().sum();
    return {point.value - own_penalty, along_slopes(point.score),
            product(factor.transpose(), factor)};
  }

  // Only the joint fit searches for other maxima, so no part of the variance calls for that here.
  PenaltyGradient penalty_gradient(const Matrix& root) override {
    const double variance = model_.coordinates().rough_predictor_variance(root);
    return {penalty_.trace, std::min(penalty_.predictor_variance, variance), 0, layout_};
  }

 private:
  const CrossedConditional& model_;
  Penalized whole_;
  const std::shared_ptr<const LevelLayout> layout_;
  PenaltyGradient penalty_;
};

CrossedConditional::CrossedConditional(DesignPtr columns, std::shared_ptr<const Solution> joint)
    : GroupedModel(std::move(columns)), joint_(std::move(joint)) {
  const Matrix from_user = whole().coordinates().from_user();
  to_whole_ = product(from_user.bottomRightCorner(size(), size()), design().transform());
}

Point CrossedConditional::whole_point(Penalized& objective, const Vector& theta) const {
  const Point& top = joint_->point;
  if (!top.valid()) return {};
  const Index all = top.theta.size();
  const Constraint slopes{Matrix::Identity(all, all).rightCols(size()), to_whole_ * theta};
  Point start = objective.at(slopes.nearest(top.theta, top));
  if (!start.valid()) return {};
  const double decrement = joint_->converged() ? kFiniteEffects : kDivergingEffects;
  const Maximum maximum = maximize(objective, std::move(start), slopes, {decrement});
  return maximum.decrement < tuning::kInvisibleDecrement ? maximum.point : Point();
}

Point CrossedConditional::whole_point(const Vector& theta) const {
  Penalized objective(whole(), joint_->penalty);
  Point point = whole_point(objective, theta);
  if (!point.valid()) throw std::runtime_error("the absorbed effects did not converge");
  return point;
}

std::unique_ptr<Likelihood> CrossedConditional::likelihood() const {
  return std::make_unique<CrossedLikelihood>(*this);
}

ProblemPtr CrossedConditional::whitened(const Matrix& factor) const {
  return std::make_shared<CrossedConditional>(design().whitened(factor), joint_);
}

std::unique_ptr<Shares> CrossedConditional::shares(const Vector& theta, const Matrix&) const {
  const Point point = whole_point(theta);
  return std::make_unique<SlopeShares>(*this, whole().shares(point.theta, point.root));
}

void CrossedConditional::refuse_other_data() {
  throw Refusal(
      "This needs the effects of the further factors as coefficients. Write y ~ x + C(b) | a in "
      "place of y ~ x | a + b, which is the same logistic model.");
}

}  // namespace steadfit

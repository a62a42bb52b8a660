#include "models/glm/glm.hpp"

#include "base/memory.hpp"
#include "base/row_variances.hpp"
#include "models/glm/anchor.hpp"
#include "models/glm/distinct_rows.hpp"
#include "models/glm/level_likelihood.hpp"
#include "models/glm/shares.hpp"

namespace steadfit {
namespace {

struct GlmSums {
  double loglik;
  Vector score;
  RowMatrix gram;
  RowMatrix curvature{};  // empty unless the family has observed weights
  void operator+=(const GlmSums& other) {
    loglik += other.loglik;
    score += other.score;
    gram += other.gram;
    curvature += other.curvature;
  }
};

class GlmLikelihood final : public Likelihood {
 public:
  explicit GlmLikelihood(const Glm& model)
      : model_(model),
        design_(model.design()),
        varies_(!model.family().has_constant_weight()),
        slope_(allocate<Vector>(varies_ ? design_.rows() : 0)) {}

  // l = Σ l_i,  U = Xᵀ dl/dη,  I = Xᵀ diag(W) X
  Expansion expand(const Vector& theta, Derivatives derivatives) override {
    const bool wants_information = derivatives == Derivatives::kInformation;
    const bool needs_gram = wants_information && (varies_ || information_.size() == 0);
    const Index width = design_.width(), gram_rows = needs_gram ? theta.size() : 0;
    const Vector padded_theta = padded(theta);
    const auto sum_chunk = [&](Index c, int) {
      GlmSums sums{0, Vector::Zero(width), RowMatrix::Zero(gram_rows, width)};
      for_each_tile(design_.chunks()[c], [&](Span tile) {
        const RowTerms terms = model_.terms(tile, padded_theta);
        sums.loglik += terms.loglik.sum();
        design_.add_rows(tile, terms.score, sums.score);
        if (needs_gram) design_.add_gram(tile, terms.weight, sums.gram);
        if (needs_gram && varies_) slice(slope_, tile) = terms.slope;
        if (!wants_information) return;
        if (const std::optional<TileArray> observed = model_.family().observed_weight(terms)) {
          if (!sums.curvature.size()) sums.curvature.setZero(theta.size(), width);
          design_.add_gram(tile, *observed, sums.curvature);
        }
      });
      return sums;
    };
    const double time = needs_gram || design_.sparse() ? design_.gram_time()
                                                       : linear_pass_time(design_.rows(), width);
    const GlmSums sums = parallel_sum(design_.chunks().size(), time, sum_chunk);
    if (needs_gram) information_ = symmetric(sums.gram);
    return {sums.loglik, sums.score.head(theta.size()), wants_information ? information_ : Matrix(),
            symmetric(sums.curvature)};
  }

  // tr(A ∂I/∂θ) = Xᵀ(q ∘ dW/dη),  q = xᵀA x
  PenaltyGradient penalty_gradient(const Matrix& root) override {
    if (model_.information_kind() == Information::kQuadratic) return {Vector::Zero(root.cols()), 0};
    const RowVariances variance(design_, root);
    const auto sum_chunk = [&](Index c, int) {
      PenaltyGradient sums{Vector::Zero(design_.width()), 0};
      for_each_tile(design_.chunks()[c], [&](Span tile) {
        const TileArray q = variance(tile);
        if (varies_) design_.add_rows(tile, q * slice(slope_, tile), sums.trace);
        sums.predictor_variance = std::max(sums.predictor_variance, q.maxCoeff());
      });
      return sums;
    };
    const PenaltyGradient sums =
        parallel_sum(design_.chunks().size(), design_.gram_time(), sum_chunk);
    return {sums.trace.head(root.cols()), sums.predictor_variance};
  }

 private:
  const Glm& model_;
  const Design& design_;
  const bool varies_;  // whether the information depends on θ
  Vector slope_;
  Matrix information_;
};

}  // namespace

RowTerms GlmOutcome::terms(Span tile, const TileArray& eta) const {
  RowTerms terms = family->terms(eta, values(tile));
  if (weight.size()) {
    for (TileArray* term : {&terms.loglik, &terms.score, &terms.weight, &terms.slope}) {
      *term *= slice(weight, tile);
    }
  }
  return terms;
}

std::shared_ptr<const GlmOutcome> GlmOutcome::of_rows(const Indices& rows) const {
  return std::make_shared<GlmOutcome>(GlmOutcome{family, y(rows), optional_rows(weight, rows),
                                                 optional_rows(offset, rows), has_trials});
}

TileArray Glm::predictors(Span tile, const Vector& padded_theta) const {
  TileArray eta = design().times(tile, padded_theta);
  if (outcome_->offset.size()) eta += slice(outcome_->offset, tile);
  return eta;
}

RowTerms Glm::terms(Span tile, const Vector& padded_theta) const {
  return terms_at(tile, predictors(tile, padded_theta));
}

const Indices& Glm::order() const {
  static const Indices kUnchanged;
  return kUnchanged;
}

std::unique_ptr<Likelihood> Glm::likelihood() const {
  return std::make_unique<GlmLikelihood>(distinct_rows());
}

std::unique_ptr<Likelihood> Glm::likelihood_by_levels() const {
  return design().sparse() ? level_likelihood(distinct_rows()) : nullptr;
}

const Glm& Glm::distinct_rows() const {
  if (!design().sparse()) return *this;
  std::call_once(merging_, [this] { merged_ = on_distinct_rows(*this); });
  return merged_ ? *merged_ : *this;
}

Vector Glm::start() const {
  if (!design().has_intercept()) return Vector::Zero(design().cols());
  return Vector::Unit(design().cols(), 0) * (family().start(*outcome_) / design().extent()[0]);
}

ModelPtr Glm::with_design(DesignPtr design) const {
  return std::make_shared<Glm>(std::move(design), outcome_);
}

ModelPtr Glm::with_rows(const Indices& rows) const {
  return std::make_shared<Glm>(design().with_rows(rows), outcome_->of_rows(rows));
}

std::unique_ptr<Shares> Glm::shares(const Vector& theta, const Matrix& root) const {
  return std::make_unique<GlmShares>(*this, theta, root);
}

std::shared_ptr<const Anchor> Glm::anchor(const Vector& theta) const {
  if (information_kind() == Information::kExpected) return nullptr;
  return std::make_shared<GlmAnchor>(*this, theta);
}

}  // namespace steadfit

// Generalized linear models, least squares among them.
#pragma once

#include <mutex>

#include "models/glm/family.hpp"
#include "models/model.hpp"

namespace steadfit {

// A floor under W, so that 1/W and sums of its multiples stay finite.
constexpr double kLeastWeight = 1e-200;

struct GlmOutcome {
  const Family* family;
  Vector y;
  Vector weight;  // weights × frequencies × trials, all positive; empty if all are 1
  Vector offset;  // empty if all are 0
  // Whether y is the mean of a row's trials. If not, each of its observations has that very value.
  bool has_trials;

  Outcomes values(Span tile) const { return {y.data() + tile.first, tile.count}; }
  TileArray weights(Span tile) const {
    if (weight.size()) return slice(weight, tile);
    return TileArray::Ones(tile.count);
  }
  // With their weights, at these linear predictors.
  RowTerms terms(Span tile, const TileArray& eta) const;
  double count() const { return weight.size() ? weight.sum() : double(y.size()); }
  double total() const { return weight.size() ? weight.dot(y) : y.sum(); }
  double mean_offset() const { return offset.size() ? offset.mean() : 0; }

  std::shared_ptr<const GlmOutcome> of_rows(const Indices& rows) const;
};

class Glm : public Model {
 public:
  Glm(DesignPtr design, std::shared_ptr<const GlmOutcome> outcome)
      : Model(std::move(design)), outcome_(std::move(outcome)) {}

  const GlmOutcome& outcome() const { return *outcome_; }
  const Family& family() const { return *outcome_->family; }
  // For one tile of rows, at padded coefficients: η with its offset, and the weighted terms.
  TileArray predictors(Span tile, const Vector& padded_theta) const;
  RowTerms terms(Span tile, const Vector& padded_theta) const;
  RowTerms terms_at(Span tile, const TileArray& eta) const { return outcome_->terms(tile, eta); }

  const Indices& order() const override;
  bool has_plain_columns() const override { return true; }
  std::unique_ptr<Likelihood> likelihood() const override;
  std::unique_ptr<Likelihood> likelihood_by_levels() const override;
  double pass_time() const override { return distinct_rows().design().gram_time(); }
  Information information_kind() const override { return family().information_kind(); }
  Vector start() const override;
  ModelPtr with_design(DesignPtr design) const override;
  ModelPtr with_rows(const Indices& rows) const override;

  std::unique_ptr<Shares> shares(const Vector& theta, const Matrix& root) const override;
  NullFit null_fit(const Vector& theta, const NullInputs& inputs) const override;
  std::shared_ptr<const Anchor> anchor(const Vector& theta) const override;
  CurvatureBound curvature_bound(const Vector& theta, const Matrix& root) const override {
    return family().curvature_bound(*this, theta, root);
  }
  double minus_twice_loglik(double loglik, double observations) const override {
    return family().minus_twice_loglik(loglik, observations);
  }
  double dispersion(double loglik, double residual_df) const override {
    return family().dispersion(loglik, residual_df);
  }

 private:
  // The model that likelihoods sum over: this one, or the same with repeated rows merged.
  const Glm& distinct_rows() const;

  std::shared_ptr<const GlmOutcome> outcome_;
  mutable std::once_flag merging_;
  mutable std::shared_ptr<const Glm> merged_;
};

}  // namespace steadfit

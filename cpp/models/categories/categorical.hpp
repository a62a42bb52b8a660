// A model of an outcome in levels. Its link says which.
#pragma once

#include "models/categories/coordinates.hpp"
#include "models/model.hpp"

namespace steadfit {

class Categorical final : public Model {
 public:
  Categorical(DesignPtr design, const LevelLink& link, std::shared_ptr<const LevelOutcome> outcome,
              Matrix to_link = {})
      : Model(std::move(design)),
        link_(link),
        outcome_(std::move(outcome)),
        coordinates_(this->design(), link, outcome_->levels, std::move(to_link)) {}

  const LevelLink& link() const { return link_; }
  const LevelOutcome& outcome() const { return *outcome_; }
  // On these rows, in any order.
  std::shared_ptr<const Categorical> gathered(const Indices& rows) const;

  std::vector<Index> coefficients_of(Index column) const override;
  const Indices& order() const override;
  ModelPtr with_design(DesignPtr design) const override;
  ModelPtr with_rows(const Indices& rows) const override { return gathered(rows); }

  const LevelCoordinates& coordinates() const override { return coordinates_; }
  std::unique_ptr<Likelihood> likelihood() const override;
  std::unique_ptr<Likelihood> likelihood_by_levels() const override;
  Information information_kind() const override { return link_.information_kind(); }
  Vector start() const override;
  ProblemPtr whitened(const Matrix& factor) const override;
  ProblemPtr reconditioned(const Matrix& factor) const override;
  double pass_time() const override { return outcome_->levels * Model::pass_time(); }

  std::unique_ptr<Shares> shares(const Vector& theta, const Matrix& root) const override;

  CurvatureBound curvature_bound(const Vector&, const Matrix&) const override {
    return link_.curvature_bound();
  }

  // These analyses take each coefficient to be a column's, so the Python layer refuses them.
  NullFit null_fit(const Vector&, const NullInputs&) const override;
  double minus_twice_loglik(double loglik, double) const override { return -2 * loglik; }
  double dispersion(double, double) const override { return 1; }

 private:
  const LevelLink& link_;
  std::shared_ptr<const LevelOutcome> outcome_;
  LevelCoordinates coordinates_;
};

}  // namespace steadfit

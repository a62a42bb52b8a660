// Cox's proportional-hazards model. The rows of its design are in the order of its risk sets.
#pragma once

#include "models/cox/risk_sets.hpp"
#include "models/model.hpp"

namespace steadfit {

class Cox final : public Model {
 public:
  Cox(DesignPtr design, std::shared_ptr<const RiskSets> sets)
      : Model(std::move(design)), sets_(std::move(sets)) {}

  static std::shared_ptr<Cox> read(const std::vector<ColumnView>& columns, const SurvivalData& data,
                                   Ties ties);

  const RiskSets& risk_sets() const { return *sets_; }
  // Writes Zθ + offset for the first eta.size() sorted rows.
  void predict(const Vector& theta, Vector& eta) const;
  // The same for one tile of them.
  void predict(Span tile, const Vector& padded_theta, Vector& eta) const;

  const Indices& order() const override { return sets_->order; }
  bool has_plain_columns() const override { return true; }
  std::unique_ptr<Likelihood> likelihood() const override;
  std::unique_ptr<Likelihood> likelihood_by_levels() const override;
  Information information_kind() const override { return Information::kObserved; }
  Vector start() const override { return Vector::Zero(design().cols()); }
  ModelPtr with_design(DesignPtr design) const override;
  ModelPtr with_rows(const Indices& rows) const override;

  std::unique_ptr<Shares> shares(const Vector& theta, const Matrix& root) const override;
  NullFit null_fit(const Vector& theta, const NullInputs& inputs) const override;
  std::shared_ptr<const Anchor> anchor(const Vector& theta) const override;
  // The likelihood depends on differences between two rows, which change by up to 2r.
  CurvatureBound curvature_bound(const Vector&, const Matrix&) const override { return {1, 2}; }
  double minus_twice_loglik(double loglik, double) const override { return -2 * loglik; }
  double dispersion(double, double) const override { return 1; }

 private:
  std::shared_ptr<const RiskSets> sets_;
};

}  // namespace steadfit

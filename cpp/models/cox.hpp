// Cox's proportional-hazards model. The rows of its design are in the order of its risk sets.
#pragma once

#include "models/model.hpp"
#include "models/risk_sets.hpp"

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

  const Indices& order() const override { return sets_->order; }
  std::unique_ptr<Likelihood> likelihood() const override;
  Information information_kind() const override { return Information::kObserved; }
  double neutral_predictor() const override { return 0; }
  ModelPtr with_design(DesignPtr design) const override;
  ModelPtr with_rows(const Indices& rows) const override;

 private:
  std::shared_ptr<const RiskSets> sets_;
};

}  // namespace steadfit

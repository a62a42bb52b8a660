// Generalized linear models, least squares among them.
#pragma once

#include "models/families.hpp"
#include "models/model.hpp"

namespace steadfit {

struct GlmOutcome {
  const Family* family;
  Vector y;
  Vector weight;  // weights × frequencies × trials, all positive; empty if all are 1
  Vector offset;  // empty if all are 0

  std::shared_ptr<const GlmOutcome> of_rows(const Indices& rows) const;
};

class Glm final : public Model {
 public:
  Glm(DesignPtr design, std::shared_ptr<const GlmOutcome> outcome)
      : Model(std::move(design)), outcome_(std::move(outcome)) {}

  const GlmOutcome& outcome() const { return *outcome_; }
  // The weighted terms of one tile of rows, at padded coefficients.
  RowTerms terms(Span tile, const Vector& padded_theta) const;

  const Indices& order() const override;
  std::unique_ptr<Likelihood> likelihood() const override;
  Information information_kind() const override { return outcome_->family->information; }
  double neutral_predictor() const override;
  ModelPtr with_design(DesignPtr design) const override;
  ModelPtr with_rows(const Indices& rows) const override;

 private:
  std::shared_ptr<const GlmOutcome> outcome_;
};

}  // namespace steadfit

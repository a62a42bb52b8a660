// The negative binomial fit: the coefficients that are best at a shape, and the shape of highest
// likelihood at those coefficients. The penalty does not act on the shape.
#pragma once

#include "models/absorbed/profiled.hpp"

namespace steadfit {

// Counts with a shape. As a model, it holds that shape fixed.
class NegativeBinomialModel final : public Glm {
 public:
  NegativeBinomialModel(DesignPtr design, GlmOutcome outcome, double alpha);

  double alpha() const;  // 1 / shape, so 0 for Poisson counts
  ModelPtr with_design(DesignPtr design) const override;
  ModelPtr with_rows(const Indices& rows) const override;
};

// The solution's model is a NegativeBinomialModel at the estimated shape. Throws DependentColumns.
Solution fit_with_shape(const Glm& counts, FitOptions options);
// Within groups it is a first fit of profiled.hpp, whose family has the shape. That allows for the
// estimated intercepts, as in Cox and Reid (1987).
Solution fit_with_shape(const Profiled& counts, FitOptions options);

}  // namespace steadfit

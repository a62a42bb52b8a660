// Least squares and Poisson regression with the effects of factors maximized out.
//
// Let X̃ be the residuals of X on the factors, under the working weights of that maximum. The
// profile likelihood has the score, the information and the penalty's gradient of an ordinary GLM
// on X̃ with the same means. With one factor, the Poisson profile is the multinomial likelihood of
// each group's events. profiled.hpp extends this to the other families.
#pragma once

#include "base/factor_projection.hpp"
#include "models/glm/glm.hpp"
#include "models/grouped.hpp"

namespace steadfit {

// One entry a row.
struct FactorRows {
  GlmOutcome outcome;
  std::vector<Indices> codes;  // from 0, for each factor. The one with most levels comes first
  Vector repeats;              // optional: the observations in each row
};

// A row carries no information if it is alone in one of its levels, or if all of that level's
// outcomes are at one end of their range, as with no events. Either way the effects fit it
// perfectly.
Mask outside_idle_levels(const FactorRows& rows);

struct AbsorbedRows {
  explicit AbsorbedRows(FactorRows given_rows);

  // Of a sorted row without information: whether an effect is spent on it alone.
  bool is_alone(Index row) const;
  // Of the same: a linear predictor that fits it.
  double idle_predictor(Index row) const;
  // Of one observation in each group, for models that need them to be the same throughout.
  Vector group_weights() const;
  // These sorted rows, as if they had been given.
  FactorRows of_rows(const Indices& rows) const;

  FactorRows given;
  std::shared_ptr<const Factors> factors;
  std::shared_ptr<const GlmOutcome> outcome;  // sorted
  // Under the prior weights.
  std::shared_ptr<const FactorProjection> projection;
};

// The ordinary GLM on X̃, and its coefficients that stand for θ.
struct WorkingModel {
  std::shared_ptr<const Glm> glm;  // null if the effects could not be found
  Vector theta;
  std::shared_ptr<const FactorProjection> projection;
};

class Absorbed : public GroupedModel {
 public:
  Absorbed(DesignPtr design, std::shared_ptr<const AbsorbedRows> rows);

  static std::shared_ptr<Absorbed> read(const std::vector<ColumnView>& columns, FactorRows rows);

  const AbsorbedRows& absorbed_rows() const { return *rows_; }
  const std::shared_ptr<const AbsorbedRows>& shared_rows() const { return rows_; }
  virtual WorkingModel working(const Vector& theta) const;
  // Each row's linear predictor, with the effects and the offset.
  Vector predictors(const Vector& theta) const;

  const Grouping& grouping() const override { return rows_->factors->grouping(); }
  std::unique_ptr<Likelihood> likelihood() const override;
  Information information_kind() const override { return family().information_kind(); }
  ModelPtr with_design(DesignPtr design) const override;
  ModelPtr with_rows(const Indices& rows) const override;
  // A sample would leave most levels too few rows. The solver passes over one without information.
  ProblemPtr subsample(const Indices& rows) const override { return with_rows(rows.head(1)); }

  std::unique_ptr<Shares> shares(const Vector& theta, const Matrix& root) const override;
  CurvatureBound curvature_bound(const Vector&, const Matrix&) const override;
  double minus_twice_loglik(double loglik, double observations) const override {
    return family().minus_twice_loglik(loglik, observations);
  }
  double dispersion(double loglik, double residual_df) const override {
    return family().dispersion(loglik, residual_df);
  }

 protected:
  // Zθ + offset for the rows in groups. The others have predictors that fit them.
  Vector without_effects(const Vector& theta) const;
  // The GLM on these padded columns.
  std::shared_ptr<const Glm> glm_on(const RowMatrix& x, GlmOutcome outcome) const;

 private:
  const Family& family() const { return *rows_->outcome->family; }
  std::shared_ptr<const Glm> glm_on_residuals(const FactorProjection& projection,
                                              GlmOutcome outcome, double unsettled = 0) const;
  WorkingModel converged_working(const Vector& theta) const;

  std::shared_ptr<const AbsorbedRows> rows_;
  std::shared_ptr<const Glm> within_;  // for least squares, whose X̃ does not depend on θ
};

}  // namespace steadfit

// What a GLM family and link must say. Each has one file in families/, and one line in
// families.cpp.
#pragma once

#include <optional>
#include <string_view>

#include "base/tiles.hpp"
#include "models/null_fit.hpp"

namespace steadfit {

class Glm;
struct GlmOutcome;

// A tile of outcomes. For the binomial family they are proportions of successes.
using Outcomes = Eigen::Map<const Eigen::ArrayXd>;

// What one observation of weight 1 contributes, as functions of its linear predictor η.
struct RowTerms {
  explicit RowTerms(Index rows) : loglik(rows), score(rows), weight(rows), slope(rows) {}

  TileArray loglik;  // at a dispersion of 1, less that of a perfect fit
  TileArray score;   // dl/dη
  TileArray weight;  // the working weight W = μ′²/V
  TileArray slope;   // dW/dη
};

// Squared scores of observations of weight 1, for sandwiches.
struct SquaredScores {
  // The mean over the trials of a row. It is score² unless they can differ from each other.
  TileArray of_trials;
  // The sum over the pseudo-observations that the penalty adds, for each unit of leverage.
  TileArray of_pseudo;
};

// How the inverse link bends.
struct LinkShape {
  TileArray bend;        // ξ = μ″/μ′
  TileArray bend_slope;  // dξ/dη

  static LinkShape of_log_link(const TileArray& eta) {
    return {TileArray::Ones(eta.size()), TileArray::Zero(eta.size())};
  }
};

// The means that η approaches as it falls and as it rises.
struct MeanRange {
  double lowest, highest;
};

// Nothing has a default, so a family that omits a part does not compile.
class Family {
 public:
  virtual RowTerms terms(const TileArray& eta, Outcomes y) const = 0;
  virtual TileArray mean(const TileArray& eta) const = 0;
  virtual MeanRange mean_range() const = 0;
  virtual LinkShape link_shape(const TileArray& eta) const = 0;
  virtual Information information_kind() const = 0;
  virtual bool has_constant_weight() const = 0;  // W
  // −d²l/dη² from terms that may be weighted, if W is constant and too poor a guide for steps.
  virtual std::optional<TileArray> observed_weight(const RowTerms& terms) const = 0;
  // A constant to add to the offsets, which fits about as well as any.
  virtual double start(const GlmOutcome& outcome) const = 0;
  // `terms` are those of these rows.
  virtual SquaredScores squared_scores(const TileArray& eta, Outcomes y,
                                       const RowTerms& terms) const = 0;
  // Residuals of outcomes drawn at η, or no law if the family has none to trust. It may add to the
  // observed residuals how the trials within each row vary.
  virtual ResidualLaw null_law(const GlmOutcome& outcome, const Vector& eta, const Vector& trials,
                               NullFit& null) const = 0;
  // As in Model.
  virtual CurvatureBound curvature_bound(const Glm& model, const Vector& theta,
                                         const Matrix& root) const = 0;
  virtual double minus_twice_loglik(double loglik, double observations) const = 0;
  virtual double dispersion(double loglik, double residual_df) const = 0;

 protected:
  ~Family() = default;
};

const Family& family_named(std::string_view name, std::string_view link);

}  // namespace steadfit

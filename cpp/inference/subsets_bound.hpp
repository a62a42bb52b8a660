// Upper bounds on a model's unpenalized log-likelihood, and so on that of every model inside it.
//
// A climb stops below the supremum, and under separation never reaches it. What it could still gain
// is bounded because curvature cannot fade faster than exponentially (Bach 2010): along a move that
// is t standard errors long and changes the linear predictors by at most r,
//
//     l(θ + move) ≤ l(θ) + λt − t²/(2 + r),      λ² = Uᵀ I⁻¹ U.
//
// Now r ≤ ρt, where ρ is the largest standard error of a linear predictor. If λρ < 1 the right side
// has a maximum. Under separation λρ stays near 1 while λ vanishes, and r ≤ `span` is used instead.
#pragma once

#include "solve/objective.hpp"

namespace steadfit {

// A limit on the linear predictors of any estimate: a million for a typical row, and more in
// proportion for outliers. The odds of a double end at a linear predictor of 745.
double predictor_span(const Design& design);

// What the quadratic model of a likelihood says about setting some coefficients to 0.
struct Removal {
  double statistic;     // Wald's, as a guide
  double ceiling;       // a bound on the log-likelihood that remains
  Vector coefficients;  // a start for the smaller model, in the user's units
};

class Ceiling {
 public:
  // Climbs from `start`, in the user's units, until the bound is tight. `known` is a looser one.
  Ceiling(ModelPtr model, const Vector& start, double known, double span);

  double value() const { return value_; }
  Removal without(const Indices& columns) const;

 private:
  // The inequality above at one point.
  struct Envelope {
    Envelope() = default;
    Envelope(const Model& model, const Point& point);
    double gain_at(double length) const;
    double largest_gain(double span) const;
    bool is_tight() const { return slope * fading < 0.5; }

    double slope = kInfinity;  // λ
    double fading = 0;         // ρ
    double curvature = 1;      // the share of I that l is sure to have
    double haste = 1;          // how much faster than exponentially that may fade
  };

  double value_;
  Point point_;
  Envelope envelope_;
  Matrix transform_;
};

}  // namespace steadfit

// What the collinearity test asks of a model: its residuals, how to residualize a new column, and
// residuals drawn under the null. Rows are in the order of the model's design.
//
// A column v has the signed statistic  studentizer · ṽᵀs / √(Σ W ṽ²),  where ṽ is v residualized
// and s the score residuals. With D = √W, Dṽ is Π D v and s/D is the Pearson residual e, so for a
// GLM this is √n · cos(Π D v, Π e).
#pragma once

#include <functional>

#include "base/random.hpp"
#include "models/cox.hpp"
#include "models/glm.hpp"

namespace steadfit {

// A residual whose 1 − h is below this is only rounding error.
constexpr double kLeastFreedom = 1e-9;

struct Residuals {
  Vector score;   // s = dl/dη
  Vector weight;  // W, if the outcome changes it, as in Cox's model
  // Trials that share a row also vary about its mean. They add these to ‖e‖² and ‖s‖².
  double pooled_pearson = 0;
  double pooled_spread = 0;
};

struct NullFit;

struct ResidualLaw {
  // The score, and the weight if it is drawn, arrive with their sizes.
  std::function<void(const NullFit&, RandomStream&, Residuals&)> draw;
  bool draws_weight = false;
};

struct NullFit {
  // `trials` is the number of binomial trials behind each row, or empty if all are 1.
  NullFit(const Glm& model, const Vector& theta, const Vector& trials);
  // Outcomes are drawn from `true_eta`, in the user's order, or from θ if it is empty.
  NullFit(const Cox& model, const Vector& theta, const Vector& true_eta);

  Index rows() const { return weight.size(); }
  Vector leverage() const { return basis.cwiseProduct(dual).rowwise().sum(); }
  // v → ṽ
  void residualize(Eigen::Ref<Vector> column) const;
  // √n / ‖Π e‖ for a GLM, or 0 if the model explains all of e. It is 1 for Cox's model.
  double studentizer(const Residuals& residuals) const;
  // The variance of ṽᵀs / √(Σ W ṽ²) over columns v of independent noise, up to a constant factor.
  double typical_variance(const Residuals& residuals) const;

  Vector weight;  // W: the working weight, or Cox's expected events L = rΛ
  double total_weight = 0;
  Vector inverse_weight;    // GLMs only
  double observations = 0;  // n, which counts trials. GLMs only
  Matrix basis;  // the design, orthonormal under W, or for Cox under the chances of an event
  Matrix dual;   // the basis times those weights
  std::vector<Span> strata;  // Cox only: ṽ is centred in each
  Vector shares;             // with these weights, which sum to 1 in a stratum
  Vector noise_left;         // Cox only: the variance of ṽ when v is unit noise
  Residuals observed;
  ResidualLaw outcomes;  // residuals of outcomes drawn from the fit; least squares has none

 private:
  void whiten(const Vector& metric);
};

}  // namespace steadfit

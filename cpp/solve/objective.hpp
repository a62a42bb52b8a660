// What the solver maximizes: l* = l + penalty · log|I|.
#pragma once

#include "models/model.hpp"

namespace steadfit {

constexpr double kFirthPenalty = 0.5;

// The objective at one θ.
struct Point : Expansion {
  Vector theta;
  double value = -kInfinity;
  Vector gradient;
  Matrix root;       // upper triangular, with root · rootᵀ = I⁻¹
  double reach = 0;  // see Skew. It bounds the penalty's curvature relative to I

  // False where l overflows or I is not positive definite.
  bool valid() const { return value > -kInfinity; }
  // Whether the penalty is a small and nearly quadratic part of the objective.
  bool is_mild() const { return reach < 1; }
};

class Objective {
 public:
  explicit Objective(const Model& model) : model_(model) {}
  virtual ~Objective() = default;
  virtual Point at(const Vector& theta) = 0;
  // Whether each point's information is the exact derivative of its score.
  virtual bool has_observed_information() const = 0;
  const Model& model() const { return model_; }

 private:
  const Model& model_;
};

// The exact objective. With a penalty of 0 it is the log-likelihood.
class Penalized final : public Objective {
 public:
  Penalized(const Model& model, double penalty);
  // Shares the workspace of `other`, and so its thread.
  Penalized(const Penalized& other, double penalty);

  Point at(const Vector& theta) override;
  bool has_observed_information() const override {
    return model().information_kind() == Information::kObserved;
  }
  double penalty() const { return penalty_; }
  Likelihood& likelihood() const { return *likelihood_; }

 private:
  std::shared_ptr<Likelihood> likelihood_;
  double penalty_;
};

// An O(np) stand-in for the exact objective near an anchor: the exact l, but the anchor's
// information and a penalty that is linear. It only finds starting points for the exact one.
class Frozen final : public Objective {
 public:
  Frozen(const Penalized& exact, const Point& anchor)
      : Objective(exact.model()), likelihood_(exact.likelihood()), anchor_(anchor) {}

  Point at(const Vector& theta) override;
  bool has_observed_information() const override { return false; }

 private:
  Likelihood& likelihood_;
  const Point& anchor_;
};

// The constant linear predictor that fits best.
Vector neutral_start(const Model& model);

}  // namespace steadfit

// What a model supplies for fitting. The solver knows nothing else about it.
#pragma once

#include <memory>
#include <utility>

#include "base/design.hpp"

namespace steadfit {

// The log-likelihood l, its score U and the information I, in the design's coordinates.
struct Expansion {
  double loglik = -kInfinity;  // not finite where the model cannot be evaluated
  Vector score;
  Matrix information;
};

// How the information changes with the coefficients, seen through A = I⁻¹.
struct Skew {
  Vector trace;      // tr(A ∂I/∂θ_j)
  double reach = 0;  // the largest xᵀA x: the variance of the least certain linear predictor

  void operator+=(const Skew& other) {
    trace += other.trace;
    reach = std::max(reach, other.reach);
  }
};

enum class Derivatives {
  kScore,        // O(np)
  kInformation,  // O(np²)
};

// Evaluates one model, and owns the O(n) workspace for it. Use one for each thread.
class Likelihood {
 public:
  virtual ~Likelihood() = default;
  virtual Expansion expand(const Vector& theta, Derivatives derivatives) = 0;
  // At the last point expanded with its information. A = root · rootᵀ, root upper triangular.
  virtual Skew skew(const Matrix& root) = 0;
};

enum class Information {
  kConstant,  // l is quadratic
  kObserved,  // I = −∂²l
  kExpected,  // I only approximates −∂²l
};

class Model;
using ModelPtr = std::shared_ptr<const Model>;

// An outcome joined to a design. It is immutable, so threads may share it.
class Model {
 public:
  explicit Model(DesignPtr design) : design_(std::move(design)) {}
  virtual ~Model() = default;

  const Design& design() const { return *design_; }
  // The user's row behind each row of the design, or nothing if they are in the user's order.
  virtual const Indices& order() const = 0;

  // The model must outlive it.
  virtual std::unique_ptr<Likelihood> likelihood() const = 0;
  virtual Information information_kind() const = 0;
  // The linear predictor that fits best as a constant, which is where the solver starts.
  virtual double neutral_predictor() const = 0;

  // The same outcome on other columns, whose rows are in the order of this design's.
  virtual ModelPtr with_design(DesignPtr design) const = 0;
  // The model on only these rows of its design, which ascend.
  virtual ModelPtr with_rows(const Indices& rows) const = 0;

 private:
  DesignPtr design_;
};

}  // namespace steadfit

// A likelihood of φ, as a function of θ, where φ = map · θ.
#pragma once

#include "base/linalg.hpp"
#include "solve/likelihood.hpp"

namespace steadfit {

class Reparametrized final : public Likelihood {
 public:
  // The map is upper triangular, and must outlive this. The likelihood must not be by levels.
  Reparametrized(std::unique_ptr<Likelihood> in_phi, const Matrix& map)
      : in_phi_(std::move(in_phi)), map_(map) {}

  Expansion expand(const Vector& theta, Derivatives derivatives) override {
    Expansion at = in_phi_->expand(map_ * theta, derivatives);
    if (at.score.size()) at.score = map_.transpose() * at.score;
    for (Matrix* const second : {&at.information, &at.curvature}) {
      if (second->size()) *second = product(map_.transpose(), product(*second, map_));
    }
    return at;
  }

  PenaltyGradient penalty_gradient(const Matrix& root) override {
    PenaltyGradient gradient = in_phi_->penalty_gradient(product(map_, root));
    gradient.trace = map_.transpose() * gradient.trace;
    return gradient;
  }

 private:
  std::unique_ptr<Likelihood> in_phi_;
  const Matrix& map_;
};

}  // namespace steadfit

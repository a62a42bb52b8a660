// A sparse problem in whitened coordinates. A whitened design is dense, so each expansion is found
// on the sparse one and then turned.
#pragma once

#include "solve/fit.hpp"
#include "solve/reparametrized.hpp"

namespace steadfit {

class Rotated final : public Problem {
 public:
  // `whitened` is the same problem whitened at the solution. Both must outlive this.
  Rotated(const Solution& sparse, const Problem& whitened) : sparse_(sparse), whitened_(whitened) {}

  std::unique_ptr<Likelihood> likelihood() const override {
    return std::make_unique<Reparametrized>(sparse_.problem->likelihood(), sparse_.point.root);
  }
  double pass_time() const override { return sparse_.problem->pass_time(); }
  Index pass_parts() const override { return sparse_.problem->pass_parts(); }

  const Coordinates& coordinates() const override { return whitened_.coordinates(); }
  Information information_kind() const override { return whitened_.information_kind(); }
  Vector start() const override { return whitened_.start(); }
  ProblemPtr whitened(const Matrix& factor) const override { return whitened_.whitened(factor); }
  Index rows() const override { return whitened_.rows(); }
  ProblemPtr subsample(const Indices& rows) const override { return whitened_.subsample(rows); }

 private:
  const Solution& sparse_;
  const Problem& whitened_;
};

}  // namespace steadfit

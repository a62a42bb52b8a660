// A likelihood in some coordinates. The solver knows nothing else about a model.
#pragma once

#include <memory>

#include "solve/coordinates.hpp"
#include "solve/likelihood.hpp"

namespace steadfit {

class Problem;
struct Solution;
using ProblemPtr = std::shared_ptr<const Problem>;

// It is immutable, so threads may share it.
class Problem {
 public:
  virtual ~Problem() = default;

  // The problem must outlive it.
  virtual std::unique_ptr<Likelihood> likelihood() const = 0;
  // The same by the levels of a large factor, if there is one: it finds their other peaks, and
  // may eliminate them from the information.
  virtual std::unique_ptr<Likelihood> likelihood_by_levels() const { return nullptr; }
  virtual const Coordinates& coordinates() const = 0;
  virtual Information information_kind() const = 0;
  // The parameters that fit best with no effects.
  virtual Vector start() const = 0;
  // If this is the profile of a larger problem over its first coefficients: that one's estimate.
  virtual const Solution* unprofiled() const { return nullptr; }

  // The same likelihood in the coordinates factor · θ, for an upper triangular factor.
  virtual ProblemPtr whitened(const Matrix& factor) const = 0;
  // The same, or in any coordinates that are better conditioned and cheaper to work in.
  virtual ProblemPtr reconditioned(const Matrix& factor) const { return whitened(factor); }
  // How many units the likelihood has, and the problem in the same coordinates on only some of
  // them, which ascend.
  virtual Index rows() const = 0;
  virtual ProblemPtr subsample(const Indices& rows) const = 0;

  // One expansion with its information: a rough time in nanoseconds, and how many threads can
  // share it.
  virtual double pass_time() const = 0;
  virtual Index pass_parts() const = 0;
};

}  // namespace steadfit

// What a model supplies: first to the solver, and then to each analysis. Only shortcuts have a
// default, so a model that omits anything else does not compile.
#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "models/column_coordinates.hpp"
#include "solve/problem.hpp"

namespace steadfit {

class Anchor;
class Model;
class Shares;
struct NullFit;
struct NullInputs;
using ModelPtr = std::shared_ptr<const Model>;

// How much curvature l is sure to keep along a move from a point. Where the move has changed no
// row's linear predictor by more than r, it has at least  share · exp(−decay · r)  times that of
// the point's information. A share of 0 promises nothing.
struct CurvatureBound {
  double share;
  double decay;
};

// An outcome joined to a design. It is immutable, so threads may share it.
class Model : public Problem {
 public:
  explicit Model(DesignPtr design) : design_(std::move(design)), coordinates_(*design_) {}

  const Design& design() const { return *design_; }
  // How many parameters there are, and that padded to whole packs. A model with several linear
  // predictors has more than its design has columns.
  Index size() const { return coordinates().size(); }
  Index width() const { return padded_width(size()); }
  // The user's parameters that belong to one of the design's columns.
  virtual std::vector<Index> coefficients_of(Index column) const { return {column}; }
  // The user's row behind each row of the design, or nothing if they are in the user's order.
  virtual const Indices& order() const = 0;
  // The same outcome on other columns, whose rows are in the order of this design's.
  virtual ModelPtr with_design(DesignPtr design) const = 0;
  // The model on only these rows of its design, which ascend.
  virtual ModelPtr with_rows(const Indices& rows) const = 0;

  // Whether each parameter is one column's coefficient, and nothing else about the model depends on
  // the columns. Then it may be asked about any combinations of them.
  virtual bool has_plain_columns() const { return false; }

  // For the solver. A model adds likelihood(), information_kind() and start().
  const Coordinates& coordinates() const override { return coordinates_; }
  Index rows() const override { return design().rows(); }
  double pass_time() const override { return gram_pass_time(design().rows(), design().width()); }
  Index pass_parts() const override { return design().chunks().size(); }
  ProblemPtr whitened(const Matrix& factor) const override {
    return with_design(design().whitened(factor));
  }
  ProblemPtr subsample(const Indices& rows) const override { return with_rows(rows); }

  // Below, θ is in the design's coordinates, and root · rootᵀ is the inverse information there.

  // For sandwiches. The model must outlive the result.
  virtual std::unique_ptr<Shares> shares(const Vector& theta, const Matrix& root) const = 0;
  // For the collinearity test.
  virtual NullFit null_fit(const Vector& theta, const NullInputs& inputs) const = 0;
  // For scans, from a model that is whitened at θ. If it is null, they take the exact solver.
  virtual std::shared_ptr<const Anchor> anchor(const Vector& /*theta*/) const { return nullptr; }

  // For best subsets, and the check for separation.
  virtual CurvatureBound curvature_bound(const Vector& theta, const Matrix& root) const = 0;
  // For best subsets. From the log-likelihood as likelihood() sums it, if each submodel estimates
  // any dispersion for itself: −2 log-likelihood up to a constant, which must fall as `loglik`
  // rises; and the dispersion, given the residual degrees of freedom.
  virtual double minus_twice_loglik(double loglik, double observations) const = 0;
  virtual double dispersion(double loglik, double residual_df) const = 0;

 private:
  DesignPtr design_;
  ColumnCoordinates coordinates_;
};

// The model that the solver hands back for one that it was given. Whitening keeps a model one.
inline ModelPtr as_model(const ProblemPtr& problem) {
  return std::static_pointer_cast<const Model>(problem);
}

}  // namespace steadfit

// A model within groups whose likelihood is a conditional one of other rows: several copies of each
// of the user's, such as one for each level or each cut of the outcome. Its own design only holds
// the user's columns, and the parameters are those of the copies' design.
#pragma once

#include "base/counting_sort.hpp"
#include "models/conditional/conditional.hpp"

namespace steadfit {

// A row carries information if it has a copy.
struct Copies {
  // `group` has an entry for each of the user's rows, and `source` names one for each copy, in the
  // order of the copies' design.
  Copies(const Indices& group, const Indices& source);

  Grouping grouping;
  Indices original;  // the sorted row behind each copy
  Buckets of_row;    // and the copies of each sorted row
};

class Stacked final : public GroupedModel {
 public:
  Stacked(DesignPtr design, std::shared_ptr<const Copies> copies, ModelPtr conditional)
      : GroupedModel(std::move(design)),
        copies_(std::move(copies)),
        conditional_(std::move(conditional)) {}

  const Copies& copies() const { return *copies_; }
  const ModelPtr& conditional() const { return conditional_; }

  const Grouping& grouping() const override { return copies_->grouping; }
  std::vector<Index> coefficients_of(Index column) const override;

  const Coordinates& coordinates() const override { return conditional_->coordinates(); }
  std::unique_ptr<Likelihood> likelihood() const override { return conditional_->likelihood(); }
  Information information_kind() const override { return conditional_->information_kind(); }
  double pass_time() const override { return conditional_->pass_time(); }
  Index pass_parts() const override { return conditional_->pass_parts(); }
  ProblemPtr whitened(const Matrix& factor) const override;
  ProblemPtr subsample(const Indices& rows) const override;

  std::unique_ptr<Shares> shares(const Vector& theta, const Matrix& root) const override;
  CurvatureBound curvature_bound(const Vector& theta, const Matrix& root) const override {
    return conditional_->curvature_bound(theta, root);
  }
  double minus_twice_loglik(double loglik, double) const override { return -2 * loglik; }
  double dispersion(double, double) const override { return 1; }

  // The Python layer makes the copies, and refuses the analyses that need these.
  ModelPtr with_design(DesignPtr) const override { refuse(); }
  ModelPtr with_rows(const Indices&) const override { refuse(); }

 private:
  [[noreturn]] static void refuse();

  std::shared_ptr<const Copies> copies_;
  ModelPtr conditional_;
};

}  // namespace steadfit

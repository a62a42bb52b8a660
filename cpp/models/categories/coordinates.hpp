// The coordinates of a model of levels. The link's parameters are φ = to_link · θ.
#pragma once

#include "models/categories/link.hpp"
#include "solve/coordinates.hpp"

namespace steadfit {

class LevelCoordinates final : public Coordinates {
 public:
  // `to_link` is upper triangular, or empty for the identity.
  LevelCoordinates(const Design& design, const LevelLink& link, Index levels, Matrix to_link);

  const Matrix& to_link() const { return to_link_; }
  Vector phi(const Vector& theta) const { return to_link_.size() ? to_link_ * theta : theta; }
  Matrix in_phi(const Matrix& root) const;

  Index size() const override { return roles_.size(); }
  bool are_sparse() const override { return design_.sparse() && !to_link_.size(); }
  Matrix to_user() const override;
  Matrix from_user() const override;
  double log_det_to_user() const override;

  double largest_move(const Vector& step) const override;
  double rough_predictor_variance(const Matrix& root) const override;
  double effect_size(const Vector& theta) const override;
  Vector rounding_level(const Matrix& information) const override;
  // Dependence lies in the design, so this gives one of its columns.
  std::vector<Index> combination_behind(Index parameter) const override;

 private:
  // The largest sum of these values over the parameters of one linear predictor.
  double largest_sum(const Vector& values) const;

  const Design& design_;
  const LevelLink& link_;
  const Index levels_;
  const Matrix to_link_;
  const std::vector<Role> roles_;
  Vector extent_;  // of what each of the link's parameters multiplies
};

}  // namespace steadfit

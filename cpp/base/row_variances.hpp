// xᵀA x for each row of a design, where A = root · rootᵀ and the root is upper triangular.
#pragma once

#include "base/design.hpp"

namespace steadfit {

class RowVariances {
 public:
  // The design must outlive it.
  RowVariances(const Design& design, const Matrix& root);
  // For a sparse design, which needs no root.
  static RowVariances from_covariance(const Design& design, Matrix covariance);
  TileArray operator()(Span rows) const;
  // A, for a sparse design.
  const Matrix& covariance() const { return covariance_; }

 private:
  explicit RowVariances(const Design& design) : design_(design) {}
  void set_covariance(Matrix covariance);

  const Design& design_;
  std::optional<QuadraticForm> dense_;
  // For a sparse design: A, its columns for the dense ones, and the rows of those for the same.
  Matrix covariance_;
  RowMatrix with_dense_, among_dense_;
};

}  // namespace steadfit

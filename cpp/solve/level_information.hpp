// The information of a model with a factor of many levels, whose own block is diagonal:
//
//     I = [ D     D M        ]       D: the levels' weights
//         [ MᵀD   S + MᵀD M  ]       M: each level's weighted means of the rest of the columns
//
// Only S, the information on the rest within levels, is dense. So with r other parameters a step
// costs O(levels · r + r³), and no p × p matrix is formed until the fit is done.
//
// Where a level has several parameters, all this holds for L times them. L is unit upper
// triangular, with a block for each level.
#pragma once

#include <memory>

#include "base/types.hpp"

namespace steadfit {

// Another peak of the objective along one level's own parameter, with all else held.
struct LevelPeak {
  Index level;  // the reference comes last
  double shift, gain;
  Vector direction{};  // of the shift, if the level has several parameters to move
};

// Which parameters are which.
struct LevelLayout {
  Indices levels, rest;
  double intercept;  // the value of its column, which is the first of the rest; 0 without one
  // Whether the data compare levels only with each other. Many may then move together with the
  // rest, so none of the predictor variance counts as a level's own.
  bool are_linked = false;

  Index size() const { return levels.size() + rest.size(); }
  // It shifts the predictors of the peak's level, and no others.
  Vector move_to(const LevelPeak& peak) const;
};

// Each function takes the S, or its inverse's upper triangular root, that goes with it.
struct LevelInformation {
  std::shared_ptr<const LevelLayout> layout;
  Vector weight;       // D
  RowMatrix means;     // M, which may be padded both ways
  RowMatrix blocks{};  // those of L, one below the other; empty if it is the identity

  Vector times(const Matrix& within, const Vector& step) const;
  // Cᵀ · gradient and C · whitened, for a C with C Cᵀ = I⁻¹ whose first columns are for the rest.
  Vector whitened(const Matrix& root, const Vector& gradient) const;
  Vector unwhitened(const Matrix& root, const Vector& whitened) const;

  Vector rest_diagonal(const Matrix& within) const;  // of I
  Matrix dense(const Matrix& within) const;          // I
  Matrix dense_root(const Matrix& root) const;       // upper triangular, of I⁻¹
  Matrix dense_inverse(const Matrix& root) const;    // I⁻¹
};

}  // namespace steadfit

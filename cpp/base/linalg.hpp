// Factorizations of small matrices. Eigen's are slow to compile, so they are compiled once, here.
#pragma once

#include <optional>

#include "base/types.hpp"

namespace steadfit {

// The upper triangular R with RᵀR = matrix, or nothing if the matrix is not positive definite to
// working precision.
std::optional<Matrix> cholesky(const Matrix& matrix);

Matrix upper_inverse(const Matrix& upper);

// rows ← rows · upper⁻¹ by substitution, which unlike a product with the inverse is backward
// stable.
void divide_by_upper(Eigen::Ref<RowMatrix> rows, const Matrix& upper);

struct Spectrum {
  Vector values;   // ascending
  Matrix vectors;  // one column a value
};
Spectrum symmetric_spectrum(const Matrix& matrix);

// `vector` less its projection on the orthonormal columns of `basis`.
Vector orthogonal_part(Vector vector, const Eigen::Ref<const Matrix>& basis);

// Orthonormal columns with the span of the given independent ones.
Matrix orthonormalized(Matrix columns);

}  // namespace steadfit

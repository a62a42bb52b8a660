#include "base/linalg.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>

namespace steadfit {

std::optional<Matrix> cholesky(const Matrix& matrix) {
  constexpr double kRoundingNoise = 1e-14;
  const Eigen::LLT<Matrix> factorization(matrix);
  const auto pivots = factorization.matrixLLT().diagonal().array().square();
  const bool definite = factorization.info() == Eigen::Success &&
                        (pivots > kRoundingNoise * matrix.diagonal().array()).all();
  if (!definite) return std::nullopt;
  return Matrix(factorization.matrixU());
}

Matrix upper_inverse(const Matrix& upper) {
  const Index size = upper.cols();
  const Vector reciprocal = upper.diagonal().cwiseInverse();
  Matrix inverse = Matrix::Identity(size, size);
  for (Index j = 0; j < size; ++j) {
    double* column = &inverse(0, j);
    for (Index k = j; k >= 0; --k) {
      const double solved = column[k] *= reciprocal[k];
      const double* above = &upper(0, k);
      for (Index i = 0; i < k; ++i) column[i] -= solved * above[i];
    }
  }
  return inverse;
}

void divide_by_upper(Eigen::Ref<RowMatrix> rows, const Matrix& upper) {
  upper.triangularView<Eigen::Upper>().solveInPlace<Eigen::OnTheRight>(rows);
}

Spectrum symmetric_spectrum(const Matrix& matrix) {
  if (matrix.size() == 0) return {};
  const Eigen::SelfAdjointEigenSolver<Matrix> solver(matrix);
  return {solver.eigenvalues(), solver.eigenvectors()};
}

Vector orthogonal_part(Vector vector, const Eigen::Ref<const Matrix>& basis) {
  for (int pass = 0; pass < 2; ++pass) {  // the second removes the first's rounding error
    for (Index k = 0; k < basis.cols(); ++k) vector -= basis.col(k).dot(vector) * basis.col(k);
  }
  return vector;
}

Matrix orthonormalized(Matrix columns) {
  for (Index j = 0; j < columns.cols(); ++j) {
    columns.col(j) = orthogonal_part(columns.col(j), columns.leftCols(j)).normalized();
  }
  return columns;
}

}  // namespace steadfit

#include "solve/conditioning.hpp"

#include "base/linalg.hpp"

namespace steadfit {
namespace {

// The first parameter that has no more information than rounding could give it, or −1.
Index first_empty_parameter(const Coordinates& coordinates, const Matrix& information) {
  if (coordinates.size() == 0) return -1;
  const Vector rounding = coordinates.rounding_level(information);
  for (Index j = 0; j < coordinates.size(); ++j) {
    if (information(j, j) <= square(rounding[j])) return j;
  }
  return -1;
}

}  // namespace

double variance_inflation(const Point& point) {
  if (!point.valid()) return kInfinity;
  if (point.root.size() == 0) return 1;
  const Vector variances = squared_row_norms(point.root);
  const double inflation = variances.cwiseProduct(point.information.diagonal()).maxCoeff();
  if (!point.levels) return inflation;
  // Levels are eliminated by centring, which loses only half as many digits as a Gram matrix.
  const Vector overall = point.levels->rest_diagonal(point.information);
  return std::max(inflation, std::sqrt(variances.cwiseProduct(overall).maxCoeff()));
}

bool is_well_conditioned(const Coordinates& coordinates, const Point& point) {
  if (!(variance_inflation(point) <= tuning::kHarmlessInflation)) return false;
  if (!point.levels) return first_empty_parameter(coordinates, point.information) < 0;
  return first_empty_parameter(coordinates, point.levels->dense(point.information)) < 0;
}

std::optional<Matrix> whitening_factor(const Coordinates& coordinates, Matrix factor) {
  if (!coordinates.are_sparse()) return factor;
  const Matrix root = upper_inverse(factor);
  const Vector information = factor.colwise().squaredNorm();
  Matrix combinations = Matrix::Identity(root.rows(), root.cols());
  bool any = false;
  for (Index j = 0; j < root.cols(); ++j) {
    if (square(factor(j, j)) > tuning::kLeastOwnShare * information[j]) continue;
    combinations.col(j) = root.col(j);
    any = true;
  }
  if (any) return upper_inverse(combinations);
  const double inflation = squared_row_norms(root).cwiseProduct(information).maxCoeff();
  if (inflation > tuning::kMostSparseInflation) return factor;
  return std::nullopt;
}

std::optional<Matrix> whitening_root(const Coordinates& coordinates, const Point& point) {
  if (!coordinates.are_sparse()) return point.root;
  const auto factor = whitening_factor(coordinates, upper_inverse(point.dense().root));
  return factor ? std::optional(upper_inverse(*factor)) : std::nullopt;
}

// Shifted Cholesky QR (Fukaya et al. 2020), in the inner product of the information.
ProblemPtr conditioned(ProblemPtr problem) {
  for (int round = 0; round < tuning::kMostWhitenings; ++round) {
    const Coordinates& coordinates = problem->coordinates();
    const Point point = Penalized(*problem, 0).at(problem->start());
    if (!std::isfinite(point.loglik) || is_well_conditioned(coordinates, point)) break;
    if (const Index empty = first_empty_parameter(coordinates, point.information); empty >= 0) {
      throw DependentColumns(coordinates.combination_behind(empty));
    }
    Matrix shifted = point.information;
    shifted.diagonal() *= 1 + tuning::kDiagonalShift * double(coordinates.size());
    std::optional<Matrix> factor = cholesky(shifted);
    if (factor) factor = whitening_factor(coordinates, std::move(*factor));
    if (!factor) break;
    problem = problem->reconditioned(*factor);
  }
  return problem;
}

}  // namespace steadfit

#include "models/series.hpp"

#include "base/linalg.hpp"

namespace steadfit {
namespace {

// The derivative of this order of β^k / k!.
double monomial(double beta, int k, int order = 0) {
  double value = k >= order;
  for (int j = 1; j <= k - order; ++j) value *= beta / j;
  return value;
}

// Of a matrix less the multiple of the identity that has its trace.
double uneven_norm(const Matrix& matrix) {
  const double even = square(matrix.trace()) / double(matrix.rows());
  return std::sqrt(std::max(0.0, matrix.squaredNorm() - even));
}

// The base model with a candidate that has no effect.
class AllRows final : public Extension {
 public:
  explicit AllRows(const TaylorModel& taylor) : taylor_(taylor), size_(taylor.size()) {}

  Expansion expand(const Vector& theta, Derivatives) override {
    Expansion sum = taylor_.at(move_ = theta.head(size_));
    sum.score.conservativeResizeLike(Vector::Zero(size_ + 1));
    sum.information.conservativeResizeLike(Matrix::Zero(size_ + 1, size_ + 1));
    return sum;
  }
  PenaltyGradient penalty_gradient(const Matrix& root) override {
    const Matrix A = product(root.topRows(size_), root.topRows(size_).transpose());
    return {(Vector(size_ + 1) << taylor_.trace_gradient(move_, A), 0).finished()};
  }
  Alone alone(double) const override { return {0, 0}; }
  double error(const Vector&, const Matrix&) const override { return 0; }

 private:
  const TaylorModel& taylor_;
  Index size_;
  Vector move_;
};

class Series final : public Extension {
 public:
  Series(SeriesTerms terms, std::unique_ptr<Extension> complete_rows, Index size)
      : terms_(std::move(terms)), complete_rows_(std::move(complete_rows)), size_(size) {}

  Expansion expand(const Vector& theta, Derivatives derivatives) override;
  PenaltyGradient penalty_gradient(const Matrix& root) override;
  Alone alone(double beta) const override;
  double error(const Vector& theta, const Matrix& root) const override;

 private:
  // Derivatives by β, of the given order, of the three sums in l. The last has no factor 1/2.
  double scalars(double beta, int order) const;
  Vector vectors(double beta, int order) const;
  Matrix matrices(double beta, int order) const;
  // That of the slope in d of the mean of the diagonal of I(d, β).
  Vector trace_slopes(double beta, int order) const;

  SeriesTerms terms_;
  std::unique_ptr<Extension> complete_rows_;  // l(d)
  Index size_;
  Vector theta_;  // of the last expansion
};

double Series::scalars(double beta, int order) const {
  double sum = 0;
  for (int k = 1; k <= SeriesTerms::kScalars; ++k)
    sum += monomial(beta, k, order) * terms_.a[k - 1];
  return sum;
}

Vector Series::vectors(double beta, int order) const {
  Vector sum = Vector::Zero(size_);
  for (int k = 1; k <= terms_.m.rows(); ++k)
    sum += monomial(beta, k, order) * terms_.m.row(k - 1).head(size_);
  return sum;
}

Matrix Series::matrices(double beta, int order) const {
  Matrix sum = Matrix::Zero(size_, size_);
  for (int k = 1; k <= terms_.traces.size(); ++k) {
    const double factor = monomial(beta, k, order);
    if (k <= int(terms_.M.size())) sum += factor * terms_.M[k - 1];
    sum.diagonal().array() += factor * terms_.traces[k - 1] / size_;
  }
  return sum;
}

Vector Series::trace_slopes(double beta, int order) const {
  Vector sum = Vector::Zero(size_);
  for (int k = 1; k <= terms_.trace_slopes.rows(); ++k) {
    sum += monomial(beta, k, order) / size_ * terms_.trace_slopes.row(k - 1).head(size_);
  }
  return sum;
}

Expansion Series::expand(const Vector& theta, Derivatives derivatives) {
  theta_ = theta;
  const Vector d = theta.head(size_);
  const double beta = theta[size_];
  const auto along = [&](int order) {
    return scalars(beta, order) + d.dot(vectors(beta, order) + matrices(beta, order) * d / 2);
  };
  Expansion sum = complete_rows_->expand(theta, derivatives);
  if (!std::isfinite(sum.loglik)) return sum;
  const Matrix M = matrices(beta, 0);
  const Vector cross = vectors(beta, 1) + matrices(beta, 1) * d;
  sum.loglik -= along(0);
  sum.score.head(size_) -= vectors(beta, 0) + M * d;
  sum.score[size_] = -along(1);
  sum.information.topLeftCorner(size_, size_) += M;
  sum.information.diagonal().head(size_).array() += trace_slopes(beta, 0).dot(d);
  sum.information.col(size_).head(size_) = cross;
  sum.information.row(size_).head(size_) = cross;
  sum.information(size_, size_) = along(2);
  return sum;
}

PenaltyGradient Series::penalty_gradient(const Matrix& root) {
  const Vector d = theta_.head(size_);
  const double beta = theta_[size_];
  const Matrix A = product(root, root.transpose());
  const Matrix corner = A.topLeftCorner(size_, size_);
  const Vector edge = A.col(size_).head(size_);
  const Matrix first = matrices(beta, 1), second = matrices(beta, 2);
  const Vector bend = vectors(beta, 2) + second * d;
  const double third = scalars(beta, 3) + d.dot(vectors(beta, 3) + matrices(beta, 3) * d / 2);

  PenaltyGradient sum = complete_rows_->penalty_gradient(root);
  sum.trace.head(size_) +=
      corner.trace() * trace_slopes(beta, 0) + 2 * first * edge + A(size_, size_) * bend;
  sum.trace[size_] = corner.cwiseProduct(first).sum() +
                     corner.trace() * trace_slopes(beta, 1).dot(d) + 2 * edge.dot(bend) +
                     A(size_, size_) * third;
  sum.predictor_variance = A(size_, size_) * square(terms_.largest);
  return sum;
}

Extension::Alone Series::alone(double beta) const { return {-scalars(beta, 0), scalars(beta, 2)}; }

// Each line bounds the slope in β of the first terms that one of the sums leaves out.
double Series::error(const Vector& theta, const Matrix& root) const {
  constexpr double kLargestShift = 2.5;  // the series may diverge beyond π
  const double se = std::abs(root(size_, size_)), beta = std::abs(theta[size_]);
  if (beta * terms_.largest > kLargestShift) return kInfinity;
  const double move = theta.head(size_).norm();
  const double typical =
      std::pow(terms_.eighth / terms_.a[1], 1.0 / 6);  // |u|, leaning to large values
  const double moved = std::abs(theta.head(size_).dot(terms_.m.bottomRows(1).row(0).head(size_)));
  const int exact = std::max(1, int(terms_.M.size()));
  // Cauchy and Schwarz's bound on Σ W u² (zᵀd)².
  const double spread = std::sqrt(terms_.fourth / double(size_)) * square(move);

  double slope = terms_.eighth * typical * (monomial(beta, 8) + square(se) * monomial(beta, 6) / 2);
  slope += moved * typical * monomial(beta, int(terms_.m.rows()));
  slope += spread * std::pow(typical, exact - 1) * monomial(beta, exact) / 2;
  slope += spread * beta * move / std::sqrt(terms_.a[1]) / 3;  // from Σ W u² (zᵀd)³
  if (!terms_.M.empty()) {  // the penalty has tr(M_1 M_k), which a row of high leverage makes large
    const double next = uneven_norm(terms_.M.back()) * typical;
    slope += uneven_norm(terms_.M[0]) * next * (exact + 2) / 2 * monomial(beta, exact + 1);
  }
  const int traces = int(terms_.traces.size());
  slope += std::abs(terms_.traces[traces - 1]) * typical * monomial(beta, traces) / 2;
  slope +=
      terms_.linear_norm * (square(move) / std::sqrt(double(size_)) + beta * terms_.linear_norm);
  if (terms_.trace_slopes.rows() < 2) {  // the next one is about m_2 times the mean of q
    slope += beta *
             std::abs(theta.head(size_).dot(terms_.m.row(1).head(size_)) * terms_.traces[1] /
                      terms_.a[1]) /
             2;
  }
  return slope * se + complete_rows_->error(theta, root);
}

}  // namespace

std::unique_ptr<Extension> as_series(SeriesTerms terms, const Anchor& anchor,
                                     const TaylorModel& taylor, const std::vector<int>& missing) {
  auto complete_rows = missing.empty() ? std::make_unique<AllRows>(taylor)
                                       : anchor.with_carriers(taylor, {{}, {}, missing});
  if (!complete_rows) return nullptr;
  return std::make_unique<Series>(std::move(terms), std::move(complete_rows), taylor.size());
}

}  // namespace steadfit

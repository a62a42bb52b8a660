// Multinomial logistic regression: log(π_k / π_0) = xᵀb_k + offset, with φ = (b_1, b_2, …).
//
// Everything is a sum over pairs of levels k > l. With d the gradient of log(π_k / π_l),
//     I = Σ π_k π_l d dᵀ        and        V_kl = dᵀA d,
// so each pair costs what one logistic regression does.
#include "base/functions.hpp"
#include "base/linalg.hpp"
#include "base/row_variances.hpp"
#include "models/categories/link.hpp"

namespace steadfit {
namespace {

using ByLevel = std::vector<TileArray>;

// One padded vector for each level after the first.
std::vector<Vector> coefficients_by_level(const Vector& phi, Index levels) {
  const Index columns = phi.size() / (levels - 1);
  std::vector<Vector> coefficients;
  for (Index k = 1; k < levels; ++k) {
    coefficients.push_back(padded(Vector(phi.segment((k - 1) * columns, columns))));
  }
  return coefficients;
}

// Writes each level's probability, and returns the weighted sum of log π_y.
double softmax(const Design& design, const LevelOutcome& outcome, Span tile,
               const std::vector<Vector>& coefficients, ByLevel& pi) {
  // Up to this log odds, 16 rows' sums of odds can be multiplied without overflow.
  constexpr double kModerate = 30;
  constexpr Index kMultiplied = 16;
  double largest = 0;
  pi[0].setZero(tile.count);
  for (Index k = 1; k < outcome.levels; ++k) {
    pi[k] = design.times(tile, coefficients[k - 1]);
    if (outcome.offset.size()) pi[k] += slice(outcome.offset, tile);
    largest = std::max(largest, pi[k].maxCoeff());
  }
  if (largest > kModerate) {
    TileArray shift = pi[0];
    for (const TileArray& level : pi) shift = shift.max(level);
    for (TileArray& level : pi) level -= shift;
  }
  TileArray observed(tile.count);
  for (Index i = 0; i < tile.count; ++i) observed[i] = pi[outcome.y[tile.first + i]][i];
  const auto exponentiate = [&](TileArray& level) {
    kernels.exp(level.data(), tile.count, -kLargestExponent, kLargestExponent, level.data());
  };
  if (largest > kModerate) {
    exponentiate(pi[0]);
  } else {
    pi[0].setOnes();
  }
  TileArray total = pi[0];
  for (Index k = 1; k < outcome.levels; ++k) {
    exponentiate(pi[k]);
    total += pi[k];
  }
  const TileArray inverse = total.inverse();
  for (TileArray& level : pi) level *= inverse;
  if (outcome.weight.size() || largest > kModerate)
    return (outcome.weights(tile) * (observed - log_of(total))).sum();
  double loglik = observed.sum();
  for (Index i = 0; i < tile.count; i += kMultiplied) {
    loglik -= std::log(total.segment(i, std::min(kMultiplied, tile.count - i)).prod());
  }
  return loglik;
}

// The upper triangular U with U Uᵀ = wide · wideᵀ, by Gram and Schmidt from the last row up.
Matrix triangular_root(RowMatrix wide) {
  Matrix upper = Matrix::Zero(wide.rows(), wide.rows());
  for (Index j = wide.rows() - 1; j >= 0; --j) {
    upper(j, j) = wide.row(j).norm();
    wide.row(j) *= 1 / upper(j, j);
    for (Index i = 0; i < j; ++i) {
      upper(i, j) = wide.row(i).dot(wide.row(j));
      wide.row(i) -= upper(i, j) * wide.row(j);
    }
  }
  return upper;
}

// u_k += π_l V and u_l += π_k V. One loop for all saves most of the loads.
void add_pair(const TileArray& variance, const double* pi_k, const double* pi_l,
              double* __restrict u_k, double* __restrict u_l, double* __restrict largest) {
  for (Index i = 0; i < variance.size(); ++i) {
    u_k[i] += pi_l[i] * variance[i];
    u_l[i] += pi_k[i] * variance[i];
    largest[i] = largest[i] > variance[i] ? largest[i] : variance[i];
  }
}

struct MultinomialSums {
  double loglik;
  std::vector<Vector> rows;      // −U, for each level after the first
  std::vector<RowMatrix> grams;  // for each pair

  void operator+=(const MultinomialSums& other) {
    loglik += other.loglik;
    for (std::size_t k = 0; k < rows.size(); ++k) rows[k] += other.rows[k];
    for (std::size_t k = 0; k < grams.size(); ++k) grams[k] += other.grams[k];
  }
};

class MultinomialLikelihood final : public LinkLikelihood {
 public:
  MultinomialLikelihood(const Design& design, const LevelOutcome& outcome)
      : design_(design),
        outcome_(outcome),
        levels_(outcome.levels),
        columns_(design.cols()),
        probabilities_(allocate<Vector>(design.rows() * levels_)) {
    for (Index k = 1; k < levels_; ++k) {
      for (Index l = 0; l < k; ++l) pairs_.emplace_back(k, l);
    }
  }

  // l = Σ log π_y,  U_k = Σ ([y = k] − π_k) x
  Expansion expand(const Vector& phi, Derivatives derivatives) override {
    const Index pairs = derivatives == Derivatives::kInformation ? pairs_.size() : 0;
    const std::vector<Vector> coefficients = coefficients_by_level(phi, levels_);
    const auto sum_chunk = [&](Index c, int) {
      MultinomialSums sums{0, zeros_by_level(), {}};
      sums.grams.assign(pairs, RowMatrix::Zero(columns_, design_.width()));
      ByLevel pi(levels_);
      for_each_tile(design_.chunks()[c], [&](Span tile) {
        sums.loglik += softmax(design_, outcome_, tile, coefficients, pi);
        if (pairs) add_grams(tile, pi, sums.grams);
        for (Index i = 0; i < tile.count; ++i) pi[outcome_.y[tile.first + i]][i] -= 1;
        for (Index k = 1; k < levels_; ++k) {
          if (outcome_.weight.size()) pi[k] *= slice(outcome_.weight, tile);
          design_.add_rows(tile, pi[k], sums.rows[k - 1]);
        }
      });
      return sums;
    };
    const double time =
        levels_ * linear_pass_time(design_.rows(), design_.width()) + pairs * design_.gram_time();
    const MultinomialSums sums = parallel_sum(design_.chunks().size(), time, sum_chunk);
    return {sums.loglik, -joined(sums.rows), pairs ? information(sums.grams) : Matrix()};
  }

  PenaltyGradient penalty_gradient(const Matrix& root) override {
    if (design_.sparse()) return sparse_trace(times_own_transpose(root));
    std::vector<RowVariances> variances;
    variances.reserve(pairs_.size());
    for (const auto& [k, l] : pairs_) {
      const auto nonzero = root.rightCols(root.cols() - first_of(l > 0 ? l : k));
      RowMatrix difference = nonzero.middleRows(first_of(k), columns_);
      if (l > 0) difference -= nonzero.middleRows(first_of(l), columns_);
      variances.emplace_back(design_, triangular_root(std::move(difference)));
    }
    return trace(variances);
  }

  PenaltyGradient penalty_gradient_by_levels(const LevelInformation& information,
                                             const Matrix& root) override {
    return sparse_trace(information.dense_inverse(root));
  }

 private:
  // It also keeps the probabilities, for the penalty.
  void add_grams(Span tile, const ByLevel& pi, std::vector<RowMatrix>& grams) {
    const TileArray weight = outcome_.weights(tile);
    for (std::size_t j = 0; j < pairs_.size(); ++j) {
      design_.add_gram(tile, weight * pi[pairs_[j].first] * pi[pairs_[j].second], grams[j]);
    }
    for (Index k = 0; k < levels_; ++k) slice(probabilities_, stored(tile, k)) = pi[k];
  }

  // A sparse design needs only each pair's covariance, which costs far less than its root.
  PenaltyGradient sparse_trace(const Matrix& inverse) const {
    const auto block = [&](Index k, Index l) {
      return inverse.block(first_of(k), first_of(l), columns_, columns_);
    };
    std::vector<RowVariances> variances;
    variances.reserve(pairs_.size());
    for (const auto& [k, l] : pairs_) {
      Matrix covariance = block(k, k);
      if (l > 0) covariance += block(l, l) - block(k, l) - block(l, k);
      variances.push_back(RowVariances::from_covariance(design_, std::move(covariance)));
    }
    return trace(variances);
  }

  // tr(A ∂I/∂b_k) = Σ π_k (u_k − Σ_l π_l u_l) x,  u_k = Σ_l π_l V_kl
  PenaltyGradient trace(const std::vector<RowVariances>& variances) const {
    const auto sum_chunk = [&](Index c, int) {
      std::vector<Vector> traces = zeros_by_level();
      TileArray largest = TileArray::Zero(kTileRows);
      ByLevel u(levels_);
      for_each_tile(design_.chunks()[c], [&](Span tile) {
        const auto pi = [&](Index k) {
          return probabilities_.segment(stored(tile, k).first, tile.count);
        };
        for (TileArray& level : u) level.setZero(tile.count);
        for (std::size_t j = 0; j < pairs_.size(); ++j) {
          const auto [k, l] = pairs_[j];
          const TileArray variance = variances[j](tile);
          add_pair(variance, pi(k).data(), pi(l).data(), u[k].data(), u[l].data(), largest.data());
        }
        const TileArray weight = outcome_.weights(tile);
        TileArray mean = TileArray::Zero(tile.count);
        for (Index k = 0; k < levels_; ++k) mean += pi(k).array() * u[k];
        for (Index k = 1; k < levels_; ++k) {
          design_.add_rows(tile, weight * pi(k).array() * (u[k] - mean), traces[k - 1]);
        }
      });
      return PenaltyGradient{joined(traces), largest.maxCoeff()};
    };
    const double time = pairs_.size() * design_.gram_time();
    return parallel_sum(design_.chunks().size(), time, sum_chunk);
  }

  Index first_of(Index level) const { return (level - 1) * columns_; }
  Span stored(Span tile, Index level) const {
    return {tile.first * levels_ + level * tile.count, tile.count};
  }

  std::vector<Vector> zeros_by_level() const {
    return std::vector<Vector>(levels_ - 1, Vector::Zero(design_.width()));
  }

  Vector joined(const std::vector<Vector>& by_level) const {
    Vector all(first_of(levels_));
    for (Index k = 1; k < levels_; ++k) {
      all.segment(first_of(k), columns_) = by_level[k - 1].head(columns_);
    }
    return all;
  }

  Matrix information(const std::vector<RowMatrix>& grams) const {
    Matrix all = Matrix::Zero(first_of(levels_), first_of(levels_));
    const auto block = [&](Index k, Index l) {
      return all.block(first_of(k), first_of(l), columns_, columns_);
    };
    for (std::size_t j = 0; j < pairs_.size(); ++j) {
      const auto [k, l] = pairs_[j];
      const Matrix gram = symmetric(grams[j]);
      block(k, k) += gram;
      if (l == 0) continue;
      block(l, l) += gram;
      block(k, l) = block(l, k) = -gram;
    }
    return all;
  }

  const Design& design_;
  const LevelOutcome& outcome_;
  const Index levels_, columns_;
  std::vector<std::pair<Index, Index>> pairs_;
  Vector probabilities_;  // by tile, then level
};

class Multinomial final : public LevelLink {
 public:
  std::vector<Role> roles(Index levels, Index columns) const override {
    std::vector<Role> all;
    for (Index k = 0; k < levels - 1; ++k) {
      for (Index j = 0; j < columns; ++j) all.push_back({j, k});
    }
    return all;
  }

  Indices user_order(Index levels, Index columns) const override {
    const int size = int((levels - 1) * columns);
    return Indices::LinSpaced(size, 0, size - 1);
  }

  Matrix on_parameters(Index levels, const Matrix& on_columns) const override {
    const Index columns = on_columns.cols(), size = (levels - 1) * columns;
    Matrix all = Matrix::Zero(size, size);
    for (Index k = 0; k < levels - 1; ++k) {
      all.block(k * columns, k * columns, columns, columns) = on_columns;
    }
    return all;
  }

  Information information_kind() const override { return Information::kObserved; }
  // The information is a variance over the levels, and no probability falls by more than exp(−2r).
  CurvatureBound curvature_bound() const override { return {1, 2}; }

  // Half an observation keeps it finite in a sample that misses a level.
  Vector start(const Design& design, const LevelOutcome& outcome) const override {
    Vector phi = Vector::Zero((outcome.levels - 1) * design.cols());
    if (!design.has_intercept()) return phi;
    const Vector totals = outcome.totals.array() + 0.5;
    const double offset = outcome.mean_offset(), constant = design.extent()[0];
    for (Index k = 1; k < outcome.levels; ++k) {
      phi[(k - 1) * design.cols()] = (std::log(totals[k] / totals[0]) - offset) / constant;
    }
    return phi;
  }

  std::unique_ptr<LinkLikelihood> likelihood(const Design& design,
                                             const LevelOutcome& outcome) const override {
    return std::make_unique<MultinomialLikelihood>(design, outcome);
  }

  // ∂ log π_k / ∂b_l = ([k = l] − π_l) x
  std::vector<LevelTerms> terms(const Design& design, const LevelOutcome& outcome, Span tile,
                                const Vector& phi) const override {
    const Index levels = outcome.levels, columns = design.cols();
    RowMatrix scratch(kTileRows, design.width());
    const Tile x = design.tile(tile, scratch);
    ByLevel pi(levels);
    softmax(design, outcome, tile, coefficients_by_level(phi, levels), pi);
    RowMatrix common = RowMatrix::Zero(tile.count, padded_width(phi.size()));
    for (Index l = 1; l < levels; ++l) {
      common.middleCols((l - 1) * columns, columns) =
          (-pi[l]).matrix().asDiagonal() * x.leftCols(columns);
    }
    std::vector<LevelTerms> all;
    for (Index k = 0; k < levels; ++k) {
      all.push_back({pi[k], common});
      if (k > 0) all[k].score.middleCols((k - 1) * columns, columns) += x.leftCols(columns);
    }
    return all;
  }

  Matrix penalized_directions(Index, const Matrix&) const override { return {}; }
  bool bends_with_one_row(Index, const Vector&) const override { return false; }
};

}  // namespace

const LevelLink& multinomial_link() {
  static const Multinomial kLink{};
  return kLink;
}

}  // namespace steadfit

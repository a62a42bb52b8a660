// Proportional odds: γ_k = P(y ≤ k) = expit(c_k − η), where η = xᵀb + offset and φ = (c, b). The
// design's intercept has no slope, since the cuts take its place.
//
// A level between two cuts has the gap Δ_k = c_k − c_{k−1}, and its probability is a product,
//     π_k = γ_k (1 − γ_{k−1}) (1 − exp(−Δ_k)),
// which loses no digits in the tails. With a_k and δ_k the gradients of c_k − η and of Δ_k,
// g = γ(1 − γ) and r = 1 / (exp(Δ) − 1), the expected information of a row is
//     Σ D_k a_k a_kᵀ + Σ π_k r_k (1 + r_k) δ_k δ_kᵀ,    D_k = g_k (π_k + π_{k+1}).
//
// Jeffreys's penalty would take half an observation from each level between two cuts. With many
// levels that draws the cuts together, and the slopes with them. So the penalty has the information
// of the slopes given the cuts, and that of one shift of all cuts: |I| · 1ᵀI_cc 1 / |I_cc|.
#include "base/functions.hpp"
#include "base/linalg.hpp"
#include "base/row_variances.hpp"
#include "models/categories/link.hpp"

namespace steadfit {
namespace {

// The parameters, and for each level what follows from its gap, which is infinite at both ends.
struct Cuts {
  Cuts(const Vector& phi, Index levels)
      : count(levels - 1),
        c(phi.head(count)),
        bounds(count + 2),
        slopes(Vector::Zero(padded_width(phi.size() - count + 1))),
        share(Vector::Ones(levels)),
        r(Vector::Zero(levels)) {
    bounds << -kInfinity, c, kInfinity;
    slopes.segment(1, phi.size() - count) = phi.tail(phi.size() - count);
    for (Index k = 1; k < count; ++k) {
      share[k] = -std::expm1(c[k - 1] - c[k]);
      r[k] = 1 / std::expm1(c[k] - c[k - 1]);
    }
  }

  bool ascend() const { return share.minCoeff() > 0; }
  TileArray predictors(const Design& design, const LevelOutcome& outcome, Span tile) const {
    TileArray eta = design.times(tile, slopes);
    if (outcome.offset.size()) eta += slice(outcome.offset, tile);
    return eta;
  }

  Index count;
  Vector c;
  Vector bounds;  // level k lies between those at k and k + 1
  Vector slopes;  // padded, with 0 for the intercept
  Vector share;   // 1 − exp(−Δ)
  Vector r;
};

// A tile's distribution of the outcome.
struct Cumulative {
  explicit Cumulative(Index cuts) : below(cuts), above(cuts), pi(cuts + 1) {}

  void set(const Cuts& cuts, const TileArray& eta) {
    // The odds at one cut give those at the next ones, if these are too near for underflow.
    constexpr double kNearCut = 30;
    TileArray odds;
    for (Index k = 0, known = 0; k < cuts.count; ++k) {
      if (k == 0 || cuts.c[k] - cuts.c[known] > kNearCut) {
        odds = bounded_exp(eta - cuts.c[known = k]);
      }
      above[k] = std::exp(cuts.c[known] - cuts.c[k]) * odds;
      below[k].setOnes(eta.size());
      kernels.normalize_pairs(below[k].data(), above[k].data(), eta.size());
      pi[k] = below[k];
      if (k > 0) pi[k] *= cuts.share[k] * above[k - 1];
    }
    pi[cuts.count] = above[cuts.count - 1];
  }
  auto g(Index k) const { return below[k] * above[k]; }
  auto d(Index k) const { return g(k) * (pi[k] + pi[k + 1]); }

  std::vector<TileArray> below, above, pi;  // γ, 1 − γ and π
};

// The shift of all cuts, whitened. Its squared length is 1ᵀI_cc 1.
Vector whitened_shift(const Matrix& root, Index cuts) {
  return upper_inverse(root.topLeftCorner(cuts, cuts)).rowwise().sum();
}

struct OrdinalSums {
  double loglik = 0;
  Vector cut_score, slope_score;
  Vector expected;            // Σ π_k
  Vector cut_weight;          // Σ D_k
  std::vector<Vector> cross;  // Σ D_k x
  RowMatrix gram;

  void operator+=(const OrdinalSums& other) {
    loglik += other.loglik;
    cut_score += other.cut_score;
    slope_score += other.slope_score;
    expected += other.expected;
    cut_weight += other.cut_weight;
    for (std::size_t k = 0; k < cross.size(); ++k) cross[k] += other.cross[k];
    gram += other.gram;
  }
};

class OrdinalLikelihood final : public LinkLikelihood {
 public:
  OrdinalLikelihood(const Design& design, const LevelOutcome& outcome)
      : design_(design), outcome_(outcome), cuts_(outcome.levels - 1), slopes_(design.cols() - 1) {}

  Expansion expand(const Vector& phi, Derivatives derivatives) override {
    const Cuts cuts(phi, outcome_.levels);
    if (!cuts.ascend()) return {};
    const bool wants_information = derivatives == Derivatives::kInformation;
    const auto sum_chunk = [&](Index c, int) {
      OrdinalSums sums;
      sums.cut_score.setZero(cuts_ + 2);  // with room for the missing cuts of the end levels
      sums.slope_score.setZero(design_.width());
      if (wants_information) {
        sums.expected.setZero(cuts_ + 1);
        sums.cut_weight.setZero(cuts_);
        sums.cross.assign(cuts_, Vector::Zero(design_.width()));
        sums.gram.setZero(design_.cols(), design_.width());
      }
      Cumulative law(wants_information ? cuts_ : 0);
      for_each_tile(design_.chunks()[c], [&](Span tile) {
        const TileArray eta = cuts.predictors(design_, outcome_, tile);
        add_observed(tile, cuts, eta, sums);
        if (!wants_information) return;
        law.set(cuts, eta);
        add_expected(tile, law, sums);
      });
      return sums;
    };
    const double time =
        wants_information ? pass_time() : 2 * linear_pass_time(design_.rows(), design_.width());
    const OrdinalSums sums = parallel_sum(design_.chunks().size(), time, sum_chunk);

    Expansion expansion{sums.loglik, Vector(phi.size()), {}};
    expansion.score << sums.cut_score.segment(1, cuts_), sums.slope_score.segment(1, slopes_);
    for (Index k = 1; k < cuts_; ++k) {
      expansion.loglik += outcome_.totals[k] * std::log(cuts.share[k]);
      add_to_gap(k, outcome_.totals[k] * cuts.r[k], expansion.score);
    }
    if (!wants_information) return expansion;
    expansion.information = information(cuts, sums);
    phi_ = phi;
    expected_ = sums.expected;
    return expansion;
  }

  // The gradient is tr(A ∂I), where A is I⁻¹ with 1 1ᵀ / 1ᵀI_cc 1 in place of its part I_cc⁻¹.
  // With q_k = a_kᵀA a_k and t_k = r_k (1 + r_k) δ_kᵀA δ_k, a row's tr(A ∂I/∂(c_k − η)) is
  //     q_k D_k (1 − 2γ_k) + g_k (g_{k−1} q_{k−1} − g_{k+1} q_{k+1} + t_k − t_{k+1}).
  PenaltyGradient penalty_gradient(const Matrix& whole_root) override {
    const Cuts cuts(phi_, outcome_.levels);
    const double shift_length = whitened_shift(whole_root, cuts_).norm();
    Matrix root = whole_root.rightCols(1 + slopes_);
    root.col(0).head(cuts_).setConstant(1 / shift_length);
    const Matrix of_cuts = product(root, root.topRows(cuts_).transpose());  // columns of A
    Matrix slope_root = Matrix::Zero(design_.cols(), design_.cols());
    slope_root.bottomRightCorner(slopes_, slopes_) = root.bottomRightCorner(slopes_, slopes_);
    const RowVariances slope_variance(design_, slope_root);
    std::vector<Vector> covariances(cuts_, Vector::Zero(design_.width()));
    Vector t = Vector::Zero(cuts_ + 1);
    for (Index k = 0; k < cuts_; ++k) {
      covariances[k].segment(1, slopes_) = of_cuts.col(k).tail(slopes_);
      if (k > 0) t[k] = cuts.r[k] * (1 + cuts.r[k]) * (root.row(k) - root.row(k - 1)).squaredNorm();
    }

    const auto sum_chunk = [&](Index c, int) {
      PenaltyGradient sums{Vector::Zero(root.rows()), 0};
      Vector slope_trace = Vector::Zero(design_.width());
      Cumulative law(cuts_);
      std::vector<TileArray> q(cuts_);
      for_each_tile(design_.chunks()[c], [&](Span tile) {
        law.set(cuts, cuts.predictors(design_, outcome_, tile));
        const TileArray weight = outcome_.weights(tile), of_slopes = slope_variance(tile);
        for (Index k = 0; k < cuts_; ++k) {
          q[k] = of_cuts(k, k) - 2 * design_.times(tile, covariances[k]) + of_slopes;
          sums.predictor_variance = std::max(sums.predictor_variance, q[k].maxCoeff());
        }
        TileArray total = TileArray::Zero(tile.count);
        for (Index k = 0; k < cuts_; ++k) {
          TileArray trace = q[k] * (law.pi[k] + law.pi[k + 1]) * (law.above[k] - law.below[k]) +
                            (t[k] - t[k + 1]);
          if (k > 0) trace += law.g(k - 1) * q[k - 1];
          if (k + 1 < cuts_) trace -= law.g(k + 1) * q[k + 1];
          trace *= weight * law.g(k);
          sums.trace[k] += trace.sum();
          total -= trace;
        }
        design_.add_rows(tile, total, slope_trace);
      });
      sums.trace.tail(slopes_) = slope_trace.segment(1, slopes_);
      return sums;
    };
    PenaltyGradient sums = parallel_sum(design_.chunks().size(), pass_time(), sum_chunk);
    for (Index k = 1; k < cuts_; ++k) {
      add_to_gap(k, -expected_[k] * t[k] * (1 + 2 * cuts.r[k]), sums.trace);
    }
    sums.adjustment =
        2 * (std::log(shift_length) + whole_root.diagonal().head(cuts_).array().log().sum());
    return sums;
  }

 private:
  double pass_time() const {
    return cuts_ * linear_pass_time(design_.rows(), design_.width()) + design_.gram_time();
  }

  static void add_to_gap(Index level, double derivative, Vector& gradient) {
    gradient[level] += derivative;
    gradient[level - 1] -= derivative;
  }

  // log γ_y + log(1 − γ_{y−1}) and its score, which need only the two cuts beside each outcome.
  void add_observed(Span tile, const Cuts& cuts, const TileArray& eta, OrdinalSums& sums) const {
    const int* const y = outcome_.y.data() + tile.first;
    TileArray over(tile.count), under(tile.count);  // the log odds of a level above, and below
    for (Index i = 0; i < tile.count; ++i) {
      over[i] = eta[i] - cuts.bounds[y[i] + 1];
      under[i] = cuts.bounds[y[i]] - eta[i];
    }
    const TileArray weight = outcome_.weights(tile);
    const TileArray beyond = (over.max(under) - kLargestExponent).max(0);
    over = bounded_exp(over);
    under = bounded_exp(under);
    const TileArray total = (1 + over) * (1 + under);
    sums.loglik -= (weight * (log_of(total) + beyond)).sum();
    const TileArray both = over * under, inverse = total.inverse();
    over = weight * (inverse * (over + both));
    under = weight * (inverse * (under + both));
    for (Index i = 0; i < tile.count; ++i) {
      sums.cut_score[y[i] + 1] += over[i];
      sums.cut_score[y[i]] -= under[i];
    }
    design_.add_rows(tile, under - over, sums.slope_score);
  }

  void add_expected(Span tile, const Cumulative& law, OrdinalSums& sums) const {
    const TileArray weight = outcome_.weights(tile);
    TileArray total = TileArray::Zero(tile.count);
    for (Index k = 0; k < cuts_; ++k) {
      const TileArray d = weight * law.d(k);
      sums.expected[k] += (weight * law.pi[k]).sum();
      sums.cut_weight[k] += d.sum();
      design_.add_rows(tile, d, sums.cross[k]);
      total += d;
    }
    design_.add_gram(tile, total, sums.gram);
  }

  Matrix information(const Cuts& cuts, const OrdinalSums& sums) const {
    Matrix lower = Matrix::Zero(cuts_ + slopes_, cuts_ + slopes_);
    lower.bottomRightCorner(slopes_, slopes_) = sums.gram.block(1, 1, slopes_, slopes_);
    for (Index k = 0; k < cuts_; ++k) {
      lower.col(k).tail(slopes_) = -sums.cross[k].segment(1, slopes_);
      lower(k, k) = sums.cut_weight[k];
      if (k == 0) continue;
      const double of_gap = sums.expected[k] * cuts.r[k] * (1 + cuts.r[k]);
      lower(k, k) += of_gap;
      lower(k - 1, k - 1) += of_gap;
      lower(k, k - 1) = -of_gap;
    }
    return lower.selfadjointView<Eigen::Lower>();
  }

  const Design& design_;
  const LevelOutcome& outcome_;
  const Index cuts_, slopes_;
  Vector phi_, expected_;  // at the last point expanded with its information
};

class Ordinal final : public LevelLink {
 public:
  std::vector<Role> roles(Index levels, Index columns) const override {
    std::vector<Role> all;
    for (Index k = 0; k < levels - 1; ++k) all.push_back({0, k});
    for (Index j = 1; j < columns; ++j) all.push_back({j, Role::kAll});
    return all;
  }

  // The user has the slopes first. Here the cuts are, so that centring is a triangular map.
  Indices user_order(Index levels, Index columns) const override {
    Indices order(levels + columns - 2);
    for (Index j = 0; j < order.size(); ++j) order[j] = int((j + levels - 1) % order.size());
    return order;
  }

  // What the map adds to the intercept is taken from every cut.
  Matrix on_parameters(Index levels, const Matrix& on_columns) const override {
    const Index cuts = levels - 1, slopes = on_columns.cols() - 1;
    Matrix all = Matrix::Identity(cuts + slopes, cuts + slopes);
    all.topRightCorner(cuts, slopes).rowwise() = -on_columns.row(0).tail(slopes);
    all.bottomRightCorner(slopes, slopes) = on_columns.bottomRightCorner(slopes, slopes);
    return all;
  }

  Information information_kind() const override { return Information::kExpected; }
  CurvatureBound curvature_bound() const override { return {0, 0}; }

  // Half an observation keeps the cuts apart in a sample that misses a level.
  Vector start(const Design& design, const LevelOutcome& outcome) const override {
    const Index cuts = outcome.levels - 1;
    const Vector totals = outcome.totals.array() + 0.5;
    Vector phi = Vector::Zero(cuts + design.cols() - 1);
    for (Index k = 0; k < cuts; ++k) {
      phi[k] = std::log(totals.head(k + 1).sum() / totals.tail(cuts - k).sum());
    }
    phi.head(cuts).array() += outcome.mean_offset();
    return phi;
  }

  std::unique_ptr<LinkLikelihood> likelihood(const Design& design,
                                             const LevelOutcome& outcome) const override {
    return std::make_unique<OrdinalLikelihood>(design, outcome);
  }

  // ∂ log π_k / ∂φ = (1 − γ_k) a_k − γ_{k−1} a_{k−1} + r_k δ_k
  std::vector<LevelTerms> terms(const Design& design, const LevelOutcome& outcome, Span tile,
                                const Vector& phi) const override {
    const Cuts cuts(phi, outcome.levels);
    const Index slopes = design.cols() - 1;
    RowMatrix scratch(kTileRows, design.width());
    const Tile x = design.tile(tile, scratch);
    Cumulative law(cuts.count);
    law.set(cuts, cuts.predictors(design, outcome, tile));
    std::vector<LevelTerms> all;
    for (Index k = 0; k <= cuts.count; ++k) {
      RowMatrix score = RowMatrix::Zero(tile.count, padded_width(phi.size()));
      TileArray along = TileArray::Zero(tile.count);
      if (k < cuts.count) {
        score.col(k) = law.above[k] + cuts.r[k];
        along -= law.above[k];
      }
      if (k > 0) {
        score.col(k - 1) = -(law.below[k - 1] + cuts.r[k]);
        along += law.below[k - 1];
      }
      score.middleCols(cuts.count, slopes) = along.matrix().asDiagonal() * x.middleCols(1, slopes);
      all.push_back({law.pi[k], std::move(score)});
    }
    return all;
  }

  Matrix penalized_directions(Index levels, const Matrix& root) const override {
    const Index cuts = levels - 1, slopes = root.cols() - cuts;
    Matrix directions = Matrix::Zero(root.rows(), 1 + slopes);
    directions.col(0).head(cuts) = whitened_shift(root, cuts).normalized();
    directions.bottomRightCorner(slopes, slopes).setIdentity();
    return directions;
  }

  // A row's information peaks at each cut. Between two that are 4 apart, the dip outweighs the
  // curvature of its log-likelihood.
  bool bends_with_one_row(Index levels, const Vector& phi) const override {
    constexpr double kWidestHarmlessGap = 3;
    return ((phi.segment(1, levels - 2) - phi.head(levels - 2)).array() > kWidestHarmlessGap).any();
  }
};

}  // namespace

const LevelLink& ordinal_link() {
  static const Ordinal kLink{};
  return kLink;
}

}  // namespace steadfit

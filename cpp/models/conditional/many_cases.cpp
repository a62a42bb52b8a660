#include "models/conditional/many_cases.hpp"

#include "base/chunks.hpp"
#include "base/functions.hpp"
#include "base/linalg.hpp"

namespace steadfit {
namespace {

constexpr double kFullTurn = 6.283185307179586;
// N nodes confuse k with k ± N cases, which this many deviations and cases more make negligible.
constexpr double kPeriodInDeviations = 8.5, kPeriodMargin = 14;
// The size of a node's term is at most exp(−s² (1 − cos θ)).
constexpr double kNegligibleNodeExponent = 36;
// How far the expected number of cases may be from k, as a share of the lesser of s and s².
constexpr double kImbalance = 0.05;
constexpr int kMostShifts = 200;

Eigen::Map<const Eigen::ArrayXd> part_of(const double* values, Span tile) {
  return {values + tile.first, tile.count};
}

TileArray repeats_in(const SetRows& set, Span tile) {
  if (set.repeats) return part_of(set.repeats, tile);
  return TileArray::Ones(tile.count);
}

}  // namespace

InverseInformation::InverseInformation(const Matrix& root)
    : by_root(root), matrix(RowMatrix::Zero(padded_width(root.rows()), padded_width(root.rows()))) {
  matrix.topLeftCorner(root.rows(), root.rows()) = product(root, root.transpose());
}

TileArray InverseInformation::variance(const Tile& x) const {
  if (by_root) return (*by_root)(x);
  RowMatrix moved(x.rows(), x.cols());
  kernels.set_product({x.data(), x.rows(), x.cols(), 1}, raw_rows(matrix), moved.data(), x.cols());
  return dot_rows(x, top_rows(moved, x.rows())).max(0);
}

// A tile at one node: f, the tilted chance of each row's rarer outcome, and w = f (1 − f).
struct ManyCases::Tilted {
  Tilted(const ManyCases& set, Span tile, Index node) {
    const double *const rare = &set.rare_[tile.first], *const sign = &set.sign_[tile.first];
    const double cosine = set.cosine_[node], sine = set.sine_[node];
    for (Index i = 0; i < tile.count; ++i) {
      const double u = rare[i], common = 1 - u, across = u * cosine, up = u * sine * sign[i];
      const double scale = 1 / (square(common + across) + up * up);
      f_real[i] = (common * across + u * u) * scale;
      f_imag[i] = common * up * scale;
      w_real[i] = f_real[i] * (1 - f_real[i]) + f_imag[i] * f_imag[i];
      w_imag[i] = f_imag[i] * (1 - 2 * f_real[i]);
    }
  }

  double f_real[kTileRows], f_imag[kTileRows], w_real[kTileRows], w_imag[kTileRows];
};

// Newton's method within a bracket. Where all outcomes are nearly certain, the chances that one
// case too many and one too few occur are made equal, or I would be lost in their difference.
void ManyCases::choose_shift(const SetRows& set) {
  const Span all{0, set.x.count};
  const auto eta = part_of(set.eta, all);
  const double even = std::log(set.total_cases / (set.total_repeats - set.total_cases));
  double low = even - eta.maxCoeff(), high = even - eta.minCoeff();
  shift_ = even - eta.mean();
  for (int round = 1;; ++round) {
    double rising = 0, falling = 0;
    variance_ = 0;
    surplus_ = set.total_cases;
    for_each_tile(all, [&](Span tile) {
      const TileArray log_odds = part_of(set.eta, tile) + shift_, repeats = repeats_in(set, tile);
      const TileArray odds = bounded_exp(-log_odds.abs()), rare = odds / (1 + odds);
      const TileArray likely = where_positive(log_odds, TileArray::Ones(tile.count), 0 * odds);
      slice(rare_, tile) = rare;
      slice(sign_, tile) = 1 - 2 * likely;
      rising += (repeats * rare * (1 - likely)).sum();
      falling += (repeats * rare * likely).sum();
      variance_ += (repeats * rare * (1 - rare)).sum();
      surplus_ -= (repeats * likely).sum();
    });
    const double excess = rising - falling - surplus_;
    if (!(std::abs(excess) > kImbalance * std::min(variance_, std::sqrt(variance_))) ||
        round == kMostShifts) {
      return;
    }
    (excess > 0 ? high : low) = shift_;
    shift_ -= surplus_ == 0 ? std::log(rising / falling) / 2 : excess / variance_;
    if (!(shift_ > low && shift_ < high) || round % 8 == 0) shift_ = (low + high) / 2;
  }
}

// N is odd, so that no factor can vanish.
void ManyCases::place_nodes(const SetRows& set) {
  const double exact = std::max(set.total_cases, set.total_repeats - set.total_cases) + 1;
  const double enough = kPeriodInDeviations * std::sqrt(variance_) + kPeriodMargin;
  period_ = 2 * std::ceil((std::min(exact, enough) - 1) / 2) + 1;
  if (std::exchange(placed_period_, period_) != period_) placed_ = 0;
  for (nodes_ = 0; nodes_ < kMostNodes && 2 * nodes_ < period_; ++nodes_) {
    if (nodes_ == placed_) {
      const double angle = kFullTurn * nodes_ / period_;
      cosine_[nodes_] = std::cos(angle);
      sine_[nodes_] = std::sin(angle);
      versine_[placed_++] = 2 * square(std::sin(angle / 2));
    }
    if (variance_ * versine_[nodes_] > kNegligibleNodeExponent) break;
  }
}

double ManyCases::weigh_nodes(const SetRows& set) {
  double real[kMostNodes], imag[kMostNodes], log_size[kMostNodes], phase[kMostNodes];
  for (Index j = 0; j < nodes_; ++j) {
    real[j] = 1;
    imag[j] = log_size[j] = 0;
    phase[j] = -kFullTurn * std::remainder(surplus_ * j, period_) / period_;
  }
  for (Index i = 0; i < set.x.count; ++i) {
    const double repeats = set.repeats_of(i), u = rare_[i], signed_u = sign_[i] * u;
    if (repeats == 1) {
      for (Index j = 0; j < nodes_; ++j) {
        const double across = 1 - u * versine_[j], up = signed_u * sine_[j], before = real[j];
        real[j] = before * across - imag[j] * up;
        imag[j] = before * up + imag[j] * across;
      }
    } else if (repeats > 0) {
      for (Index j = 1; j < nodes_; ++j) {
        log_size[j] += repeats / 2 * std::log1p(-2 * u * (1 - u) * versine_[j]);
        phase[j] += repeats * std::atan2(signed_u * sine_[j], 1 - u * versine_[j]);
      }
    }
  }
  double total = 1;
  share_[0] = 1;
  for (Index j = 1; j < nodes_; ++j) {
    share_[j] = 2.0 * Complex(real[j], imag[j]);
    if (phase[j] != 0 || log_size[j] != 0) share_[j] *= std::exp(Complex(log_size[j], phase[j]));
    total += share_[j].real();
  }
  for (Index j = 0; j < nodes_; ++j) share_[j] /= total;
  return total / period_;
}

double ManyCases::independent_loglik(const SetRows& set) const {
  double loglik = 0;
  for_each_tile({0, set.x.count}, [&](Span tile) {
    const TileArray repeats = repeats_in(set, tile), log_odds = part_of(set.eta, tile) + shift_;
    const TileArray y = part_of(set.cases, tile) / repeats.max(1);
    TileArray value(tile.count), unused(tile.count);
    kernels.log_logistic(log_odds.data(), y.data(), tile.count, value.data(), unused.data(),
                         unused.data(), unused.data());
    loglik += (repeats * value).sum();
  });
  return loglik;
}

Tile ManyCases::centred(const SetRows& set, const SetTerms& terms, Span tile) {
  for (Index i = 0; i < tile.count; ++i) {
    terms.write_centred(set.row(tile.first + i), centred_.data() + i * set.x.width);
  }
  return top_rows(centred_, tile.count);
}

void ManyCases::find_terms(const SetRows& set, Derivatives derivatives, SetTerms& terms) {
  const Index count = set.x.count, width = set.x.width;
  const bool wants_information = derivatives == Derivatives::kInformation;
  terms.make_room(set);
  if (rare_.size() < count) rare_.resize(count), sign_.resize(count);
  centred_.resize(kTileRows, width);
  by_node_.resize(2 * kMostNodes, kTileRows);
  deviation_.resize(2 * kMostNodes, width);
  choose_shift(set);
  place_nodes(set);
  terms.loglik = independent_loglik(set) - std::log(weigh_nodes(set));

  Index heaviest = 0;
  for (Index i = 0; i < count; ++i) {
    terms.weight[i] = set.repeats_of(i) * rare_[i] * (1 - rare_[i]);
    if (terms.weight[i] > terms.weight[heaviest]) heaviest = i;
  }
  terms.centre_on(set, terms.weight.data(), variance_, heaviest);

  auto sums = deviation_.topRows(2 * nodes_);
  if (wants_information) sums.setZero();
  for_each_tile({0, count}, [&](Span tile) {
    const TileArray repeats = repeats_in(set, tile), signed_repeats = repeats * slice(sign_, tile);
    TileArray rare = TileArray::Zero(tile.count), weight = rare;
    for (Index j = 0; j < nodes_; ++j) {
      const Tilted at(*this, tile, j);
      const double real = share_[j].real(), imag = share_[j].imag();
      for (Index i = 0; i < tile.count; ++i) rare[i] += real * at.f_real[i] - imag * at.f_imag[i];
      if (!wants_information) continue;
      double *const to_real = &by_node_(2 * j, 0), *const to_imag = to_real + kTileRows;
      for (Index i = 0; i < tile.count; ++i) {
        weight[i] += real * at.w_real[i] - imag * at.w_imag[i];
        to_real[i] = signed_repeats[i] * at.f_real[i];
        to_imag[i] = signed_repeats[i] * at.f_imag[i];
      }
    }
    const auto likely = (repeats - signed_repeats) / 2;
    slice(terms.residual, tile) = (part_of(set.cases, tile) - likely) - signed_repeats * rare;
    if (!wants_information) return;
    slice(terms.weight, tile) = repeats * weight;
    kernels.add_product({by_node_.data(), 2 * nodes_, kTileRows, 1},
                        raw_rows(centred(set, terms, tile)), sums.data(), width);
  });
  if (!wants_information) return;

  // π d dᵀ is e eᵀ with e = √π d, whose real part is a aᵀ − b bᵀ.
  terms.make_room_for_spreads(2 * nodes_);
  for (Index k = 0; k < terms.spreads; ++k) terms.spread_weight[k] = k % 2 ? -1 : 1;
  Complex root[kMostNodes];
  for (Index j = 0; j < nodes_; ++j) root[j] = std::sqrt(share_[j]);
  for (Index c = 0; c < width; c += kLanes) {
    const auto part = [&](Index row) { return pack_at(&deviation_(row, c)); };
    Pack mean = Pack::Zero();
    for (Index j = 0; j < nodes_; ++j) {
      mean += share_[j].real() * part(2 * j) - share_[j].imag() * part(2 * j + 1);
    }
    for (Index j = 0; j < nodes_; ++j) {
      const Pack real = part(2 * j) -= mean, imag = part(2 * j + 1);
      pack_at(&terms.spread(2 * j, c)) = root[j].real() * real - root[j].imag() * imag;
      pack_at(&terms.spread(2 * j + 1, c)) = root[j].real() * imag + root[j].imag() * real;
    }
  }
}

void ManyCases::add_penalty_gradient(const SetRows& set, const SetTerms& terms, double weight,
                                     const InverseInformation& inverse, PenaltyGradient& sum) {
  const Index width = set.x.width, parts = 2 * nodes_;
  pulled_.resize(2 * kMostNodes, width);  // A d_j
  kernels.set_product({deviation_.data(), parts, width, 1}, raw_rows(inverse.matrix),
                      pulled_.data(), width);
  const auto inner = [&](Index a, Index b) { return dot(deviation_.row(a), pulled_.row(b)); };
  Complex along[kMostNodes];  // the factor on each d_j
  for (Index j = 0; j < nodes_; ++j) {
    along[j] = {inner(2 * j, 2 * j) - inner(2 * j + 1, 2 * j + 1), 2 * inner(2 * j, 2 * j + 1)};
  }

  moved_.resize(kTileRows, width);
  for_each_tile({0, set.x.count}, [&](Span tile) {
    const Tile x = centred(set, terms, tile);
    const TileArray repeats = repeats_in(set, tile), q = inverse.variance(x), load = repeats * q;
    TileArray skew = TileArray::Zero(tile.count);
    for (Index j = 0; j < nodes_; ++j) {
      const Tilted at(*this, tile, j);
      const double real = share_[j].real(), imag = share_[j].imag();
      double *const to_real = &by_node_(2 * j, 0), *const to_imag = to_real + kTileRows;
      for (Index i = 0; i < tile.count; ++i) {
        const double a = real * at.w_real[i] - imag * at.w_imag[i];
        const double b = real * at.w_imag[i] + imag * at.w_real[i];
        skew[i] += a * (1 - 2 * at.f_real[i]) + 2 * b * at.f_imag[i];
        to_real[i] = a;
        to_imag[i] = -b;
      }
      along[j] += Complex(kernels.dot(at.w_real, load.data(), tile.count),
                          kernels.dot(at.w_imag, load.data(), tile.count));
    }
    kernels.set_product({by_node_.data(), tile.count, 1, kTileRows}, {pulled_.data(), parts, width},
                        moved_.data(), width);
    const TileArray cross = dot_rows(x, top_rows(moved_, tile.count));
    add_rows(x, weight * (load * slice(sign_, tile) * skew + 2 * repeats * cross), sum.trace);
    sum.predictor_variance = std::max(sum.predictor_variance, (q * repeats.min(1)).maxCoeff());
  });

  double factors[2 * kMostNodes];
  for (Index j = 0; j < nodes_; ++j) {
    const Complex factor = weight * share_[j] * along[j];
    factors[2 * j] = factor.real();
    factors[2 * j + 1] = -factor.imag();
  }
  add_rows(top_rows(deviation_, parts), factors, sum.trace);
}

}  // namespace steadfit

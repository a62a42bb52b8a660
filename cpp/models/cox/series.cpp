#include "models/cox/series.hpp"

#include <array>

#include "base/chunks.hpp"

namespace steadfit {
namespace {

// Each series here is held by its coefficients of β^k, which become derivatives only at the end.
constexpr int kCoefficients = SeriesTerms::kScalars + 1;
using Coefficients = std::array<double, kCoefficients>;
constexpr Coefficients kFactorials{1, 1, 2, 6, 24, 120, 720, 5040, 40320};

// The last power of β in the terms that are summed by rows.
constexpr int kRowOrders = SeriesTerms::kFine.trace_slopes;

// The coefficient of β^k in a product.
double product_term(const double* a, const double* b, int k) {
  double sum = 0;
  for (int s = 0; s <= k; ++s) sum += a[s] * b[k - s];
  return sum;
}

// Σ r exp(βu) over some rows, and the same with the factors q = zᵀz and z, in one run of memory.
struct TiltedSums {
  static constexpr Index kWidth = padded_width(kCoefficients);
  TiltedSums(Index vectors, Index width) : all(Vector::Zero(2 * kWidth + vectors * width)) {}

  double* plain() { return all.data(); }
  double* of_q() { return all.data() + kWidth; }
  double* of_z() { return all.data() + 2 * kWidth; }

  Vector all;
};

class CoxSweep {
 public:
  CoxSweep(const CoxAnchor& anchor, Index size, SeriesTerms::Orders kept,
           const ResidualColumn& column)
      : anchor_(anchor),
        sets_(*anchor.sets),
        size_(size),
        width_(anchor.z.cols()),
        kept_(kept),
        risk_(anchor.risk),
        u_(sets_.rows_at_risk()),
        powers_(RowMatrix::Zero(kTileRows, TiltedSums::kWidth)),
        mean_(kept.vectors + 1, width_),
        hazards_(RowMatrix::Zero(sets_.times.size(), kRowOrders + 1)),
        tied_hazards_(hazards_),
        grams_(kept.matrices, RowMatrix::Zero(size, width_)),
        mean_products_(kept.matrices, RowMatrix::Zero(width_, width_)) {
    risk_(column.missing).setZero();
    for_each_tile({0, u_.size()}, [&](Span tile) {
      slice(u_, tile) = column.scale * (slice(column.values, tile) -
                                        multiply(tile_at(anchor.z, tile), column.fitted));
    });
    for (const int row : column.missing) {
      if (row < u_.size()) u_[row] = 0;
    }
    terms_.a.setZero(SeriesTerms::kScalars);
    terms_.traces.setZero(SeriesTerms::kTraces);
    terms_.m.setZero(kept.vectors, width_);
    terms_.trace_slopes.setZero(kept.trace_slopes, width_);
    terms_.largest = u_.cwiseAbs().maxCoeff();
  }

  bool sum_risk_sets();
  void sum_rows();
  SeriesTerms finish();

 private:
  void tilt(Span rows, double sign, TiltedSums& sums);
  void add_risk_row(Index time, double count, double membership, TiltedSums& sums);

  const CoxAnchor& anchor_;
  const RiskSets& sets_;
  const Index size_, width_;
  const SeriesTerms::Orders kept_;
  Vector risk_, u_;  // 0 in the missing rows
  RowMatrix powers_;
  RowMatrix mean_;  // the series of one risk set's mean of z
  // For each time, the series of Σ count / S0(β): for a row at risk, and for one of its events.
  RowMatrix hazards_, tied_hazards_;
  // M_k is the first less the symmetric part of the second.
  std::vector<RowMatrix> grams_, mean_products_;
  SeriesTerms terms_;
};

void CoxSweep::tilt(Span rows, double sign, TiltedSums& sums) {
  static const TileArray ones = TileArray::Ones(kTileRows);
  for_each_tile(rows, [&](Span tile) {
    for (Index i = 0; i < tile.count; ++i) {
      const double u = u_[tile.first + i], squared = u * u;
      double* const row = &powers_(i, 0);
      double even = sign * risk_[tile.first + i];
      for_orders<kCoefficients / 2>([&](auto half) {
        constexpr int k = 2 * half - 2;
        row[k] = even * (1 / kFactorials[k]);
        row[k + 1] = even * u * (1 / kFactorials[k + 1]);
        even *= squared;
      });
      row[kCoefficients - 1] = even * (1 / kFactorials.back());
    }
    const Rows powers = raw_rows(top_rows(powers_, tile.count));
    kernels.add_rows(powers, ones.data(), sums.plain());
    kernels.add_rows(powers, &anchor_.variance[tile.first], sums.of_q());
    kernels.add_product({powers.data, mean_.rows(), 1, powers.width},
                        raw_rows(tile_at(anchor_.z, tile)), sums.of_z(), width_);
  });
}

bool CoxSweep::sum_risk_sets() {
  constexpr double kLargestFall = 1e6;
  TiltedSums others(mean_.rows(), width_), tied = others, mixed = others;
  double highest = 0;
  for (Index t = 0; t < Index(sets_.times.size()); ++t) {
    const RiskSets::EventTime& time = sets_.times[t];
    if (t % kTileRows == 0) checkpoint();
    if (sets_.starts_stratum(t)) {
      others.all.setZero();
      highest = 0;
    } else if (sets_.leaves.size()) {
      for (int k = sets_.first_leaving[t]; k < sets_.first_leaving[t + 1]; ++k) {
        tilt({sets_.leaving[k], 1}, -1, others);
      }
    }
    tilt({sets_.first_row(t), time.first_event - sets_.first_row(t)}, 1, others);
    tied.all.setZero();
    tilt({time.first_event, time.end - time.first_event}, 1, tied);

    double weight = 0, events = 0;
    for (Index row = time.first_event; row < time.end; ++row) {
      if (risk_[row] == 0) continue;
      weight += sets_.weight_of(row);
      events += sets_.frequency.size() ? sets_.frequency[row] : 1;
      terms_.a[0] -= sets_.weight_of(row) * u_[row];
    }
    highest = std::max(highest, others.plain()[0] + tied.plain()[0]);
    const double risk_rows = sets_.ties == Ties::kEfron ? events : std::min(events, 1.0);
    for (double left = risk_rows; left > 0; --left) {
      mixed.all = others.all + left / risk_rows * tied.all;
      if (!(mixed.plain()[0] * kLargestFall > highest)) return false;
      add_risk_row(t, weight / risk_rows, left / risk_rows, mixed);
    }
    others.all += tied.all;
  }
  return true;
}

void CoxSweep::add_risk_row(Index time, double count, double membership, TiltedSums& sums) {
  const double* const total = sums.plain();
  Coefficients inverse{1 / total[0]}, slope{}, q{}, variance{};
  for (int k = 1; k < kCoefficients; ++k) {
    inverse[k] = -inverse[0] * product_term(total + 1, inverse.data(), k - 1);
    slope[k - 1] = k * total[k];
  }
  double log_total = 0;  // from its derivative, which is slope / total
  for (int k = 1; k < kCoefficients; ++k) {
    log_total = product_term(slope.data(), inverse.data(), k - 1) / k;
    terms_.a[k - 1] += count * log_total;
  }
  terms_.eighth += count * kFactorials[8] * std::max(total[8] * inverse[0], std::abs(log_total));
  terms_.fourth += count * kFactorials[4] * sums.of_q()[4] * inverse[0];

  mean_.setZero();
  for (int k = 0; k <= kept_.vectors; ++k) {
    for (int s = 0; s <= k; ++s) {
      kernels.add_scaled(inverse[k - s], sums.of_z() + s * width_, width_, &mean_(k, 0));
    }
  }
  terms_.m += count * mean_.bottomRows(kept_.vectors);
  for (int k = 0; k <= std::min(kept_.vectors, SeriesTerms::kTraces); ++k) {
    variance[k] = q[k] = product_term(sums.of_q(), inverse.data(), k);
    for (int s = 0; 2 * s <= k; ++s) {
      variance[k] -= (2 * s < k ? 2 : 1) * mean_.row(s).dot(mean_.row(k - s));
    }
    if (k > kept_.matrices) terms_.traces[k - 1] += count * variance[k];
  }
  for (int k = 1; k <= kept_.matrices; ++k) {
    for (int s = 0; 2 * s <= k; ++s) {
      const Vector::ConstMapType left(&mean_(s, 0), width_);
      const Vector scaled = (2 * s < k ? 2 : 1) * count * left;
      kernels.add_product({scaled.data(), width_, 1, 0}, {&mean_(k - s, 0), 1, width_},
                          mean_products_[k - 1].data(), width_);
    }
  }
  // The trace's slope is E[q z] − (E[q] + 2 Var z) E[z]. There, Var z is taken to be isotropic.
  for (int k = 1; k <= kept_.trace_slopes; ++k) {
    for (int s = 0; s <= k; ++s) {
      terms_.trace_slopes.row(k - 1) -= count * (q[s] + 2 * variance[s] / size_) * mean_.row(k - s);
    }
  }
  for (int k = 0; k < hazards_.cols(); ++k) {
    hazards_(time, k) += count * inverse[k];
    tied_hazards_(time, k) += membership * count * inverse[k];
  }
}

// The terms of second and third order in z are cheaper by rows than by risk sets.
void CoxSweep::sum_rows() {
  const Index times = sets_.times.size();
  const auto begins_anew = [&](Index t) { return t == times || sets_.starts_stratum(t); };
  for (Index t = times - 1; t >= 0; --t) {
    if (begins_anew(t + 1)) continue;
    hazards_.row(t) += hazards_.row(t + 1);
    tied_hazards_.row(t) += hazards_.row(t + 1);
  }
  static_assert(kRowOrders == 3);
  Eigen::Array<double, kTileRows, kRowOrders> factors;
  for_each_tile({0, u_.size()}, [&](Span tile) {
    for (Index i = 0, row = tile.first; i < tile.count; ++i, ++row) {
      const int enters = anchor_.intervals.enters[row];
      const bool is_event = row >= sets_.times[enters].first_event;
      Pack h = pack_at(&(is_event ? tied_hazards_ : hazards_)(enters, 0));
      if (sets_.leaves.size() && !begins_anew(sets_.leaves[row])) {
        h -= pack_at(&hazards_(sets_.leaves[row], 0));
      }
      const double u = u_[row], half = u / 2, third = u * (1.0 / 3);
      factors(i, 0) = risk_[row] * (h[1] + u * h[0]);
      factors(i, 1) = risk_[row] * (h[2] + u * (h[1] + half * h[0]));
      factors(i, 2) = risk_[row] * (h[3] + u * (h[2] + half * (h[1] + third * h[0])));
    }
    const Tile z = tile_at(anchor_.z, tile);
    for (int k = 0; k < kept_.matrices; ++k) add_gram(z, &factors(0, k), grams_[k], tile_after(z));
    for (int k = 0; k < kept_.trace_slopes; ++k) {
      const TileArray weight = factors.col(k).head(tile.count) * slice(anchor_.variance, tile);
      kernels.add_rows(raw_rows(z), weight.data(), &terms_.trace_slopes(k, 0));
    }
  });
}

SeriesTerms CoxSweep::finish() {
  for (int k = 1; k < kCoefficients; ++k) {
    const double factorial = kFactorials[k];
    terms_.a[k - 1] *= factorial;
    if (k <= SeriesTerms::kTraces) terms_.traces[k - 1] *= factorial;
    if (k <= kept_.vectors) terms_.m.row(k - 1) *= factorial;
    if (k <= kept_.trace_slopes) terms_.trace_slopes.row(k - 1) *= factorial;
    if (k > kept_.matrices) continue;
    const Matrix means = mean_products_[k - 1].topLeftCorner(size_, size_);
    terms_.M.push_back(factorial * (symmetric(grams_[k - 1]) - (means + means.transpose()) / 2));
  }
  return std::move(terms_);
}

}  // namespace

std::optional<SeriesTerms> cox_series(const CoxAnchor& anchor, const TaylorModel& taylor,
                                      const ResidualColumn& column) {
  const bool is_fine = taylor.degree() == TaylorModel::Degree::kQuartic;
  CoxSweep sweep(anchor, taylor.size(), is_fine ? SeriesTerms::kFine : SeriesTerms::kMiddle,
                 column);
  if (!sweep.sum_risk_sets()) return std::nullopt;
  sweep.sum_rows();
  return sweep.finish();
}

}  // namespace steadfit

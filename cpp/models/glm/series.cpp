#include "models/glm/series.hpp"

namespace steadfit {
namespace {

// With few events for each column, the penalty's series converges slowly. A missing event then
// moves d so far that the later M_k count too.
constexpr SeriesTerms::Orders kFewEvents{7, 2, 5}, kMissingEvent{7, 4, 5};

template <const SeriesTerms::Orders& kKept>
SeriesTerms sum_rows(const GlmAnchor& anchor, Index size, const ResidualColumn& column) {
  using Four = Eigen::Array4f;  // rows, which every processor has registers for
  constexpr int kScalars = SeriesTerms::kScalars, kTraces = GlmAnchor::kDerivatives - 1;
  static_assert(kScalars == GlmAnchor::kDerivatives + 1);
  constexpr int kProducts = kKept.vectors + kKept.trace_slopes;
  constexpr int kProbes = kKept.matrices ? 0 : GlmAnchor::kProbes;
  enum { kFirstTrace = kScalars, kFourth = kFirstTrace + kTraces, kEighth, kFirstProbe };
  RowMatrix products = RowMatrix::Zero(kProducts, anchor.z.cols());
  std::vector<RowMatrix> grams(kKept.matrices, RowMatrix::Zero(size, anchor.z.cols()));
  Eigen::Array<double, 1, kFirstProbe + kProbes> totals = decltype(totals)::Zero();
  Four largest = Four::Zero();
  Eigen::Array<float, kTileRows, kProducts + kKept.matrices> singles;
  Eigen::Array<double, kTileRows, kProducts + kKept.matrices> factors;
  Eigen::Array<double, kTileRows, 1> residual;
  const auto& tables = anchor.series_tiles();
  auto gap = column.missing.begin();

  for_each_tile({0, anchor.rows()}, [&](Span tile) {
    const Tile z = tile_at(anchor.z, tile);
    kernels.multiply(raw_rows(z), column.fitted.data(), residual.data());
    residual.head(tile.count) = slice(column.values, tile) - residual.head(tile.count);
    residual.tail(kTileRows - tile.count).setZero();
    for (; gap != column.missing.end() && *gap < tile.end(); ++gap) residual[*gap - tile.first] = 0;
    // Plain loops convert many times faster than Eigen's casts.
    float scaled[kTileRows];
    for (Index i = 0; i < kTileRows; ++i) scaled[i] = float(column.scale * residual[i]);

    const GlmAnchor::SeriesTile& table = tables[tile.first / kTileRows];
    Eigen::Array<float, 4, kFirstProbe + kProbes> sums = decltype(sums)::Zero();
    for (Index i = 0; i < kTileRows; i += 4) {
      const auto W = [&](int k) { return Four::Map(&table(i, k)); };
      const auto factor = [&](int k) { return Four::Map(&singles(i, k)); };
      const Four u = Four::Map(&scaled[i]), q = W(GlmAnchor::kVariance);
      Four power = Four::Ones();
      for_orders<kScalars>([&](auto order) {
        constexpr int k = order;
        power *= u;
        if constexpr (k == 1) sums.col(0) -= power * W(GlmAnchor::kScore);
        if constexpr (k > 1) sums.col(k - 1) += power * W(k - 2);
        if constexpr (k <= kKept.vectors) factor(k - 1) = power * W(k - 1);
        if constexpr (k <= kKept.trace_slopes) factor(kKept.vectors + k - 1) = q * power * W(k + 1);
        if constexpr (k <= kKept.matrices) factor(kProducts + k - 1) = power * W(k);
        if constexpr (k > kKept.matrices && k <= kTraces) {
          sums.col(kFirstTrace + k - 1) += q * power * W(k);
        }
        if constexpr (k == 4) sums.col(kFourth) += q * power * W(0);
      });
      sums.col(kEighth) += power * W(0);
      for (int k = 0; k < kProbes; ++k)
        sums.col(kFirstProbe + k) += u * W(GlmAnchor::kFirstProbe + k);
      largest = largest.max(u.abs());
    }
    for (Index k = 0; k < totals.size(); ++k) totals[k] += sums.col(k).sum();
    for (Index i = 0; i < factors.size(); ++i) factors.data()[i] = singles.data()[i];
    kernels.add_product({factors.data(), kProducts, kTileRows, 1}, raw_rows(z), products.data(),
                        products.cols());
    for (int k = 0; k < kKept.matrices; ++k) {
      add_gram(z, &factors(0, kProducts + k), grams[k], tile_after(z));
    }
  });
  SeriesTerms terms;
  terms.a = totals.head(kScalars).transpose();
  terms.m = products.topRows(kKept.vectors);
  terms.trace_slopes = products.bottomRows(kKept.trace_slopes);
  for (const RowMatrix& gram : grams) terms.M.push_back(symmetric(gram));
  terms.traces = totals.segment(kFirstTrace, kTraces).transpose();
  terms.fourth = totals[kFourth];
  terms.eighth = totals[kEighth];
  terms.largest = largest.maxCoeff();
  terms.linear_norm = std::sqrt(totals.tail(kProbes).square().sum() / GlmAnchor::kProbes);
  return terms;
}

// How far leaving out these rows moves the base coefficients, in standard errors.
double move_from_gaps(const GlmAnchor& anchor, const std::vector<int>& missing) {
  Vector lost = Vector::Zero(anchor.z.cols());
  for (const int row : missing) lost += anchor.score[row] * anchor.z.row(row);
  return lost.norm();
}

}  // namespace

SeriesTerms glm_series(const GlmAnchor& anchor, const TaylorModel& taylor,
                       const ResidualColumn& column) {
  constexpr double kNegligible = 5e-4, kLeastMove = 0.06, kFarMove = 0.3, kFewEventsEach = 10;
  const Index size = taylor.size();
  const auto for_few_events = [&] {
    return move_from_gaps(anchor, column.missing) > kFarMove
               ? sum_rows<kMissingEvent>(anchor, size, column)
               : sum_rows<kFewEvents>(anchor, size, column);
  };
  if (taylor.degree() == TaylorModel::Degree::kQuartic) return for_few_events();
  SeriesTerms coarse = sum_rows<SeriesTerms::kCoarse>(anchor, size, column);
  // A wide base has no quartic, however few its events. a_2 is about their number.
  if (coarse.a[1] < kFewEventsEach * double(size)) return for_few_events();
  // What the error will make of M_1, where |d|² is about p times the share of missing rows.
  const double gaps = double(column.missing.size()) / double(anchor.rows());
  const double move = std::max(kLeastMove, 2 * std::sqrt(double(size)) * gaps);
  if (coarse.linear_norm * move < kNegligible * std::sqrt(coarse.a[1])) return coarse;
  return sum_rows<SeriesTerms::kMiddle>(anchor, size, column);
}

}  // namespace steadfit

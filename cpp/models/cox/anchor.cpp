#include "models/cox/anchor.hpp"

#include "base/functions.hpp"
#include "models/cox/carriers.hpp"
#include "models/cox/risk_sums.hpp"
#include "models/cox/series.hpp"

namespace steadfit {

std::unique_ptr<CoxAnchor> CoxAnchor::at(const Cox& model, std::shared_ptr<const RiskSets> sets,
                                         const Vector& theta) {
  constexpr double kLeastWeightKept = 1e-12;
  const Index rows = sets->rows(), at_risk = sets->rows_at_risk(), times = sets->times.size();
  Vector eta(rows);
  model.predict(theta, eta);
  if (!(eta.head(at_risk).cwiseAbs().maxCoeff() < kLargestExponent / 4)) return nullptr;
  eta.tail(rows - at_risk).setZero();
  const RiskSums sums(*sets, eta);

  auto anchor = std::make_unique<CoxAnchor>();
  anchor->intervals = sets->intervals();
  anchor->risk = exp_of(eta.array());
  if (sets->weight.size()) anchor->risk.array() *= sets->weight.array();
  anchor->time = sums.time();
  anchor->total = exp_of(sums.log_total().array());
  anchor->first_risk_row = sets->first_risk_rows();

  // A row that makes up its whole risk set holds no information, however many events it expects.
  anchor->weight = sums.up(sums.count());
  for (Index row = 0; row < at_risk; ++row) {
    const double total = anchor->total[anchor->first_risk_row[anchor->intervals.enters[row]]];
    anchor->weight[row] *= std::max(1 - anchor->risk[row] / total, kLeastWeightKept);
  }
  // Only differences within a stratum count, so each is centred.
  RowMatrix& z = anchor->z;
  z.setZero(rows, model.design().width());
  RowMatrix scratch(kTileRows, z.cols());
  for_each_tile({0, at_risk}, [&](Span tile) {
    z.middleRows(tile.first, tile.count) = model.design().tile(tile, scratch);
  });
  for (Index t = 0, first = 0; t < times; ++t) {
    if (t + 1 < times && !sets->starts_stratum(t + 1)) continue;
    const Index count = sets->times[t].end - first;
    const auto expected = anchor->weight.segment(first, count);
    const Eigen::RowVectorXd centre =
        expected.transpose() * z.middleRows(first, count) / expected.sum();
    z.middleRows(first, count).rowwise() -= centre;
    anchor->strata.push_back({first, count});
    first += count;
  }

  anchor->mean = sums.down(z);
  anchor->variance = z.rowwise().squaredNorm();
  const Vector squares = sums.down(anchor->variance);
  anchor->share = (squares - anchor->mean.rowwise().squaredNorm()).cwiseMax(0) / theta.size();
  anchor->sets = std::move(sets);
  anchor->sum_runs(sums.count(), theta.size());
  return anchor;
}

void CoxAnchor::sum_runs(const Vector& count, double columns) {
  constexpr double kDriftInRun = 0.05;  // of the mean, in standard deviations
  const Vector hazard = count.cwiseQuotient(total);
  count_so_far = count;
  hazard_so_far = hazard;
  share_so_far = hazard.cwiseProduct(share);
  mean_so_far = hazard.asDiagonal() * mean;
  double least = 0, most = 0;
  for (int k = 0; k < total.size(); ++k) {
    least = std::min(least, total[k]);
    most = std::max(most, total[k]);
    const bool is_similar =
        most <= kRiskRatioInRun * least &&
        sets->times[time[k]].stratum == sets->times[time[runs.back()]].stratum &&
        (mean.row(k) - mean.row(runs.back())).squaredNorm() <=
            square(kDriftInRun) * columns * share[k];
    if (!is_similar) {
      runs.push_back(k);
      least = most = total[k];
      continue;
    }
    for (Vector* sums : {&count_so_far, &hazard_so_far, &share_so_far})
      (*sums)[k] += (*sums)[k - 1];
    mean_so_far.row(k) += mean_so_far.row(k - 1);
  }
  runs.push_back(int(total.size()));
}

std::unique_ptr<Extension> CoxAnchor::with_carriers(const TaylorModel& taylor,
                                                    const Carriers& carriers) const {
  constexpr Index kRowsForEachPoint = 4;  // beyond that the exact solver is faster
  if (Index(2 * carriers.rows.size() + carriers.missing.size()) * kRowsForEachPoint > rows()) {
    return nullptr;
  }
  // Every risk set is taken to vary as the whole model does. That fails once the rows are gone that
  // held much of the information in some direction.
  constexpr double kLargestLostLeverage = 0.2;
  double cubes = 0;
  for (const int row : carriers.missing) {
    const double leverage = weight[row] * variance[row];
    cubes += leverage * square(leverage);
  }
  if (std::cbrt(cubes) > kLargestLostLeverage) return nullptr;
  auto extension = std::make_unique<CoxCarriers>(*this, taylor, carriers);
  return extension->keeps_its_digits() ? std::move(extension) : nullptr;
}

std::unique_ptr<Extension> CoxAnchor::with_column(const TaylorModel& taylor,
                                                  const ResidualColumn& column) const {
  std::optional<SeriesTerms> terms = cox_series(*this, taylor, column);
  return terms ? as_series(std::move(*terms), *this, taylor, column.missing) : nullptr;
}

}  // namespace steadfit

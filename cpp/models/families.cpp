#include "models/families.hpp"

#include <stdexcept>

#include "base/exponential.hpp"

namespace steadfit {
namespace {

double log_odds(double mean) { return std::log(mean / (1 - mean)); }

// A binomial link, in forms that keep their digits far into both tails.
struct Link {
  TileArray log_mean;        // log μ
  TileArray log_complement;  // log(1 − μ)
  TileArray rise;            // μ′/μ
  TileArray fall;            // μ′/(1 − μ)
  TileArray bend;            // μ″/μ′
};

Link logit(const TileArray& eta) {
  const TileArray odds = bounded_exp(-eta.abs());
  const TileArray larger = (1 + odds).inverse(), smaller = odds * larger;
  const TileArray log_larger = larger.log();
  const TileArray positive = (eta * 1e300).max(0).min(1);  // unlike a comparison, this vectorizes
  const TileArray mean = positive * larger + (1 - positive) * smaller;
  const TileArray complement = positive * smaller + (1 - positive) * larger;
  return {log_larger + eta.min(0), log_larger - eta.max(0), complement, mean, complement - mean};
}

Link probit(const TileArray& eta) {
  constexpr double kLogRootTwoPi = 0.9189385332046728, kRootHalf = 0.7071067811865476;
  constexpr double kErfcUnderflows = 35;
  const TileArray x = eta.abs();
  const TileArray log_density = -0.5 * x.square() - kLogRootTwoPi;
  const TileArray density = bounded_exp(log_density);
  const TileArray mills = x.binaryExpr(density, [](double z, double phi) {  // Φ(−z)/φ(z)
    if (z < kErfcUnderflows - 1) return 0.5 * std::erfc(z * kRootHalf) / phi;
    double fraction = z;  // Laplace's continued fraction
    for (int k = 8; k > 0; --k) fraction = z + k / fraction;
    return 1 / fraction;
  });
  const TileArray bulk = 1 - mills * density;
  const TileArray log_tail = log_density + mills.log(), log_bulk = bulk.log();
  const TileArray tail_ratio = mills.inverse(), bulk_ratio = density / bulk;
  const auto positive = eta > 0;
  return {positive.select(log_bulk, log_tail), positive.select(log_tail, log_bulk),
          positive.select(bulk_ratio, tail_ratio), positive.select(tail_ratio, bulk_ratio), -eta};
}

Link cloglog(const TileArray& eta) {
  const TileArray hazard = bounded_exp(eta.min(kLargestExponent / 4));
  const TileArray mean = hazard.unaryExpr([](double h) { return -std::expm1(-h); });
  return {mean.log() + (eta + kLargestExponent).min(0), -hazard,
          hazard * bounded_exp(-hazard) / mean, hazard, 1 - hazard};
}

template <Link (*link)(const TileArray&)>
RowTerms binomial(const TileArray& eta, const TileArray& y) {
  const auto [log_mean, log_complement, rise, fall, bend] = link(eta);
  return {y * log_mean + (1 - y) * log_complement, y * rise - (1 - y) * fall, rise * fall,
          rise * fall * (2 * bend - rise + fall)};
}

template <Link (*link)(const TileArray&)>
TileArray binomial_mean(const TileArray& eta) {
  return link(eta).log_mean.exp();
}

RowTerms poisson(const TileArray& eta, const TileArray& y) {
  const TileArray mean = bounded_exp(eta);
  // Written in μ/y, the log-likelihood keeps its digits however large the counts are.
  const TileArray ratio = mean / (y > 0).select(y, 1.0);
  const TileArray log_ratio = ratio.log() + (eta + kLargestExponent).min(0);
  return {(y > 0).select(y * (log_ratio - (ratio - 1)), -mean), y - mean, mean, mean};
}

RowTerms gaussian(const TileArray& eta, const TileArray& y) {
  return {-0.5 * (y - eta).square(), y - eta, TileArray::Ones(y.size()), TileArray::Zero(y.size())};
}

const Family kFamilies[] = {
    {"binomial", "logit", Information::kObserved, binomial<logit>, binomial_mean<logit>, log_odds},
    {"binomial", "probit", Information::kExpected, binomial<probit>, binomial_mean<probit>,
     [](double mean) { return std::asinh(log_odds(mean) / 4.5) * 2.8; }},
    {"binomial", "cloglog", Information::kExpected, binomial<cloglog>, binomial_mean<cloglog>,
     [](double mean) { return std::log(-std::log1p(-mean)); }},
    {"poisson", "log", Information::kObserved, poisson,
     [](const TileArray& eta) -> TileArray { return eta.exp(); },
     [](double mean) { return std::log(mean); }},
    {"gaussian", "identity", Information::kConstant, gaussian,
     [](const TileArray& eta) { return eta; }, [](double mean) { return mean; }},
};

}  // namespace

const Family& family_named(std::string_view name, std::string_view link) {
  for (const Family& family : kFamilies) {
    if (family.name == name && family.link == link) return family;
  }
  throw std::invalid_argument("unknown family or link");
}

}  // namespace steadfit

#include "models/families.hpp"

#include <stdexcept>

#include "base/exponential.hpp"
#include "base/unroll.hpp"

namespace steadfit {
namespace {

// Formulas take this many rows at once: enough to overlap their waits, and few enough to stay
// mostly in registers.
constexpr Index kBatchRows = 4 * kRegisterLanes;
using Batch = Eigen::Array<double, kBatchRows, 1>;

double log_odds(double mean) { return std::log(mean / (1 - mean)); }

// A binomial link, in forms that keep their digits far into both tails.
struct Link {
  Batch log_mean;        // log μ
  Batch log_complement;  // log(1 − μ)
  Batch rise;            // μ′/μ
  Batch fall;            // μ′/(1 − μ)
  Batch bend;            // μ″/μ′
};

// log(1 + x) = 2 atanh(x / (2 + x)) for 0 ≤ x ≤ 1, where its series is faster than a logarithm.
Batch log_one_plus(const Batch& x) {
  constexpr int kTerms = 17;
  const Batch s = x / (2 + x), s2 = s.square();
  Batch series = Batch::Zero();
  unroll<kTerms>([&](int k) { series = series * s2 + 2.0 / (2 * (kTerms - k) - 1); });
  return series * s;
}

Link logit(const Batch& eta) {
  const Batch odds = bounded_exp(-eta.abs());
  const Batch larger = (1 + odds).inverse(), smaller = odds * larger;
  const Batch log_larger = -log_one_plus(odds);
  const Batch positive = (eta * 1e300).max(0).min(1);  // unlike a comparison, this vectorizes
  const Batch mean = positive * larger + (1 - positive) * smaller;
  const Batch complement = positive * smaller + (1 - positive) * larger;
  return {log_larger + eta.min(0), log_larger - eta.max(0), complement, mean, complement - mean};
}

Link probit(const Batch& eta) {
  constexpr double kLogRootTwoPi = 0.9189385332046728, kRootHalf = 0.7071067811865476;
  constexpr double kErfcUnderflows = 35;
  const Batch x = eta.abs();
  const Batch log_density = -0.5 * x.square() - kLogRootTwoPi;
  const Batch density = bounded_exp(log_density);
  const Batch mills = x.binaryExpr(density, [](double z, double phi) {  // Φ(−z)/φ(z)
    if (z < kErfcUnderflows - 1) return 0.5 * std::erfc(z * kRootHalf) / phi;
    double fraction = z;  // Laplace's continued fraction
    for (int k = 8; k > 0; --k) fraction = z + k / fraction;
    return 1 / fraction;
  });
  const Batch bulk = 1 - mills * density;
  const Batch log_tail = log_density + mills.log(), log_bulk = bulk.log();
  const Batch tail_ratio = mills.inverse(), bulk_ratio = density / bulk;
  const auto positive = eta > 0;
  return {positive.select(log_bulk, log_tail), positive.select(log_tail, log_bulk),
          positive.select(bulk_ratio, tail_ratio), positive.select(tail_ratio, bulk_ratio), -eta};
}

Link cloglog(const Batch& eta) {
  const Batch hazard = bounded_exp(eta.min(kLargestExponent / 4));
  const Batch mean = hazard.unaryExpr([](double h) { return -std::expm1(-h); });
  return {mean.log() + (eta + kLargestExponent).min(0), -hazard,
          hazard * bounded_exp(-hazard) / mean, hazard, 1 - hazard};
}

template <Link (*link)(const Batch&)>
FamilyTerms<Batch> binomial(const Batch& eta, const Batch& y) {
  const auto [log_mean, log_complement, rise, fall, bend] = link(eta);
  return {y * log_mean + (1 - y) * log_complement, y * rise - (1 - y) * fall, rise * fall,
          rise * fall * (2 * bend - rise + fall)};
}

FamilyTerms<Batch> poisson(const Batch& eta, const Batch& y) {
  const Batch mean = bounded_exp(eta);
  // Written in μ/y, the log-likelihood keeps its digits however large the counts are.
  const Batch ratio = mean / (y > 0).select(y, 1.0);
  const Batch log_ratio = ratio.log() + (eta + kLargestExponent).min(0);
  return {(y > 0).select(y * (log_ratio - (ratio - 1)), -mean), y - mean, mean, mean};
}

FamilyTerms<Batch> gaussian(const Batch& eta, const Batch& y) {
  return {-0.5 * (y - eta).square(), y - eta, Batch::Ones(), Batch::Zero()};
}

// Zeros fill the last batch.
Batch batch_at(const TileArray& values, Index first) {
  if (first + kBatchRows <= values.size()) return Batch::Map(&values[first]);
  Batch batch = Batch::Zero();
  batch.head(values.size() - first) = values.tail(values.size() - first);
  return batch;
}

template <FamilyTerms<Batch> (*formula)(const Batch&, const Batch&)>
[[gnu::flatten]] RowTerms each(const TileArray& eta, const TileArray& y) {
  const Index rows = eta.size();
  RowTerms all;
  for (TileArray* term : {&all.loglik, &all.score, &all.weight, &all.slope}) term->resize(rows);
  for (Index i = 0; i < rows; i += kBatchRows) {
    const FamilyTerms<Batch> some = formula(batch_at(eta, i), batch_at(y, i));
    Batch::Map(&all.loglik[i]) = some.loglik;
    Batch::Map(&all.score[i]) = some.score;
    Batch::Map(&all.weight[i]) = some.weight;
    Batch::Map(&all.slope[i]) = some.slope;
  }
  return all;
}

// It is the likelihood of a success.
template <Link (*link)(const Batch&)>
TileArray binomial_mean(const TileArray& eta) {
  return each<binomial<link>>(eta, TileArray::Ones(eta.size())).loglik.exp();
}

const Family kFamilies[] = {
    {"binomial", "logit", Information::kObserved, each<binomial<logit>>, binomial_mean<logit>,
     log_odds},
    {"binomial", "probit", Information::kExpected, each<binomial<probit>>, binomial_mean<probit>,
     [](double mean) { return std::asinh(log_odds(mean) / 4.5) * 2.8; }},
    {"binomial", "cloglog", Information::kExpected, each<binomial<cloglog>>, binomial_mean<cloglog>,
     [](double mean) { return std::log(-std::log1p(-mean)); }},
    {"poisson", "log", Information::kObserved, each<poisson>,
     [](const TileArray& eta) -> TileArray { return eta.exp(); },
     [](double mean) { return std::log(mean); }},
    {"gaussian", "identity", Information::kConstant, each<gaussian>,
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

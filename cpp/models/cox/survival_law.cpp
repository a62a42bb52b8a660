#include "models/cox/survival_law.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/functions.hpp"
#include "base/memory.hpp"

namespace steadfit {

std::vector<Stratum> strata_of(const RiskSets& sets) {
  std::vector<Stratum> strata;
  for (Index t = 0; t < Index(sets.times.size()); ++t) {
    if (sets.starts_stratum(t)) strata.push_back({{sets.first_row(t), 0}, {t, 0}});
    strata.back().rows.count = sets.times[t].end - strata.back().rows.first;
    ++strata.back().times.count;
  }
  return strata;
}

namespace {

// Only ratios within a stratum matter. Outliers are capped where they already decide every race.
Vector relative_risks(const Vector& eta, const std::vector<Stratum>& strata) {
  Vector risk = Vector::Zero(eta.size()), scratch = eta;
  for (const auto& [rows, times] : strata) {
    double* const first = &scratch[rows.first];
    std::nth_element(first, first + rows.count / 2, first + rows.count);
    slice(risk, rows) = bounded_exp(slice(eta, rows) - first[rows.count / 2]);
  }
  return risk;
}

// When a row would fail if it were never censored, on the scale of the cumulative hazard.
struct Clock {
  double time;
  int row;
  bool operator<(const Clock& other) const { return time < other.time; }
};

// Nearly linear: positive doubles sort as their bits do, and those are spread like logarithms.
void sort_clocks(std::vector<Clock>& clocks) {
  constexpr std::size_t kFew = 32;
  if (clocks.size() <= kFew) return std::sort(clocks.begin(), clocks.end());
  const auto bits = [](const Clock& clock) {
    std::int64_t word;
    std::memcpy(&word, &clock.time, sizeof word);
    return word;
  };
  std::int64_t lowest = bits(clocks[0]), highest = lowest;
  for (const Clock& clock : clocks) {
    lowest = std::min(lowest, bits(clock));
    highest = std::max(highest, bits(clock));
  }
  int shift = 0;
  while (((highest - lowest) >> shift) > 4 * Index(clocks.size())) ++shift;
  const auto bucket = [&](const Clock& clock) { return (bits(clock) - lowest) >> shift; };

  Indices next = allocate<Indices>(((highest - lowest) >> shift) + 2);
  next.setZero();
  for (const Clock& clock : clocks) ++next[bucket(clock) + 1];
  const bool crowded = std::size_t(next.maxCoeff()) > kFew;
  if (crowded) return std::sort(clocks.begin(), clocks.end());
  std::partial_sum(next.begin(), next.end(), next.begin());
  std::vector<Clock> unsorted = reserved<Clock>(clocks.size());
  unsorted = clocks;
  for (const Clock& clock : unsorted) clocks[next[bucket(clock)]++] = clock;
  for (std::size_t i = 1; i < clocks.size(); ++i) {
    for (std::size_t j = i; j > 0 && clocks[j] < clocks[j - 1]; --j) {
      std::swap(clocks[j], clocks[j - 1]);
    }
  }
}

class SurvivalOutcomes {
 public:
  SurvivalOutcomes(const RiskSets& sets, const Vector& eta, const Vector& true_eta)
      : sets_(sets),
        strata_(strata_of(sets)),
        risk_(relative_risks(eta, strata_)),
        true_risk_(relative_risks(true_eta, strata_)),
        last_seen_(sets.intervals().enters),
        followed_(sets.times.size()),
        guide_(sets.times.size()) {
    for (const auto& [rows, times] : strata_) {
      followed_[times.end() - 1] = 1;
      for (Index t = times.end() - 1; t > times.first; --t) {
        const double survivors = sets.times[t].first_event - rows.first;
        followed_[t - 1] = followed_[t] * (sets.first_row(t) - rows.first) / survivors;
      }
      for (Index k = 0, t = times.first; k < times.count; ++k) {
        while (followed_[t] * double(times.count) < double(k)) ++t;
        guide_[times.first + k] = int(t);
      }
    }
  }

  void operator()(const NullFit&, RandomStream& random, Residuals& drawn) const {
    drawn.score.setZero();
    drawn.weight.setZero();
    Indices exit = last_seen_;
    Vector waits(sets_.rows_at_risk());
    for (double& wait : waits) wait = random.uniform();
    waits = -log_of(waits.array()) / true_risk_.head(waits.size()).array();
    std::vector<Clock> clocks = reserved<Clock>(waits.size());
    for (const Stratum& stratum : strata_) {
      censor(stratum, random, exit);
      clocks.resize(stratum.rows.count);
      int row = int(stratum.rows.first);
      for (Clock& clock : clocks) clock = {waits[row], row}, ++row;
      sort_clocks(clocks);
      race(stratum, clocks, exit, drawn.score);
    }
    expect(exit, drawn);
  }

 private:
  void censor(const Stratum& stratum, RandomStream& random, Indices& exit) const {
    const double* const curve = followed_.data();
    const auto& [first, count] = stratum.times;
    for (Index t = first; t < first + count; ++t) {
      for (int i = sets_.times[t].first_event; i < sets_.times[t].end; ++i) {
        const double level = random.uniform() * curve[t];
        const Index k = std::min(Index(level * double(count)), count - 1);
        const Index last = k + 1 < count ? std::min<Index>(guide_[first + k + 1], t) : t;
        exit[i] = int(std::lower_bound(curve + guide_[first + k], curve + last, level) - curve);
      }
    }
  }

  // Exponential clocks have no memory, so the next to ring among those at risk is a fair draw.
  void race(const Stratum& stratum, const std::vector<Clock>& clocks, Indices& exit,
            Vector& events) const {
    auto clock = clocks.begin();
    for (Index t = stratum.times.end() - 1; t >= stratum.times.first; --t) {
      int wanted = sets_.times[t].end - sets_.times[t].first_event;
      for (; wanted > 0 && clock != clocks.end(); ++clock) {
        if (exit[clock->row] > t) continue;
        exit[clock->row] = int(t);
        events[clock->row] = sets_.weight_of(clock->row);
        --wanted;
      }
    }
  }

  // Turns the events w δ into w δ − L, with L = rΛ from the draw's own risk sets.
  void expect(const Indices& exit, Residuals& drawn) const {
    struct Sums {
      double risk[2] = {0, 0};    // of the rows that end here: without an event, and with one
      double hazard[2] = {0, 0};  // Λ of the same two groups
      double weight = 0;          // of the events
      int events = 0;
    };
    std::vector<Sums> at = reserved<Sums>(sets_.times.size());
    at.resize(sets_.times.size());
    for (Index i = 0; i < sets_.rows_at_risk(); ++i) {
      const bool failed = drawn.score[i] > 0;
      at[exit[i]].risk[failed] += sets_.weight_of(i) * risk_[i];
      at[exit[i]].weight += drawn.score[i];
      at[exit[i]].events += failed;
    }
    for (const auto& [rows, times] : strata_) {
      double rest = 0, earlier = 0;
      for (Index t = times.first; t < times.end(); ++t) {
        Sums& sums = at[t];
        rest += sums.risk[0];
        const int m = sets_.ties == Ties::kEfron ? sums.events : std::min(sums.events, 1);
        for (int j = m; j > 0; --j) {
          const double jump = sums.weight / (m * rest + j * sums.risk[1]);
          sums.hazard[0] += jump;
          sums.hazard[1] += jump * j / m;
        }
        rest += sums.risk[1];
      }
      for (Index t = times.end() - 1; t >= times.first; --t) {
        at[t].hazard[1] += earlier;
        earlier = at[t].hazard[0] += earlier;
      }
    }
    for (Index i = 0; i < sets_.rows_at_risk(); ++i) {
      drawn.weight[i] = sets_.weight_of(i) * risk_[i] * at[exit[i]].hazard[drawn.score[i] > 0];
    }
    drawn.score -= drawn.weight;
  }

  RiskSets sets_;
  std::vector<Stratum> strata_;
  Vector risk_, true_risk_;
  Indices last_seen_;  // the last time at which each row was at risk
  Vector followed_;    // the chance of not being censored before each time
  // Entry k of a stratum's m is the first time at which that chance reaches k/m. It spares a search
  // of the whole curve.
  Indices guide_;
};

}  // namespace

ResidualLaw survival_law(const RiskSets& sets, const Vector& eta, const Vector& true_eta) {
  return {SurvivalOutcomes(sets, eta, true_eta), true};
}

}  // namespace steadfit

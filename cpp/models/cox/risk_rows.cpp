#include "models/cox/risk_rows.hpp"

#include "models/cox/efron.hpp"

namespace steadfit {

RiskRows::RiskRows(const RiskSets& sets) {
  Index size = 0;
  for (const RiskSets::EventTime& time : sets.times) size += time.risk_rows;
  time_.resize(size);
  for (Vector* vector : {&count_, &log_total_, &with_, &without_}) vector->resize(size);
}

void RiskRows::add_time(const RiskSets::EventTime& time, double log_total, double rest) {
  const int t = added_ == 0 ? 0 : time_[added_ - 1] + 1, m = time.risk_rows;
  for (int j = m; j > 0; --j, ++added_) {
    const EfronMixture mixture(rest, j, m);
    time_[added_] = t;
    count_[added_] = time.weight / m;
    log_total_[added_] = log_total + (j == m ? 0 : std::log(mixture.fraction));
    with_[added_] = mixture.with;
    without_[added_] = mixture.without;
  }
}

}  // namespace steadfit

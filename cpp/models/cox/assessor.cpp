#include "models/cox/assessor.hpp"

#include "base/functions.hpp"
#include "models/cox/rank_weights.hpp"

namespace steadfit {
namespace {

using TwoSamples = Eigen::Array2d;

// One sample's sums at an event time.
struct SampleSums {
  double at_risk = 0;                             // Σ w exp(η)
  double of_events = 0, weight = 0, repeats = 0;  // the same, Σ w and the count, over the events

  double hazard_step(Ties ties) const {
    if (repeats == 0) return 0;
    if (ties == Ties::kBreslow) return weight / at_risk;
    double sum = 0;
    for (double k = 0; k < repeats; ++k) sum += 1 / (at_risk - k / repeats * of_events);
    return sum * weight / repeats;
  }

  void add(double row_weight, double ratio, double count, bool is_event) {
    at_risk += count * row_weight * ratio;
    if (!is_event) return;
    of_events += count * row_weight * ratio;
    weight += count * row_weight;
    repeats += count;
  }
};

class SurvivalAssessor final : public Assessor {
 public:
  SurvivalAssessor(std::shared_ptr<const Cox> model, const Indices& by_horizon)
      : model_(std::move(model)),
        sets_(model_->risk_sets()),
        by_horizon_(optional_rows(by_horizon, sets_.order)) {
    auto sets = std::make_shared<RiskSets>(sets_);
    sets->offset.resize(0);
    without_offset_ = std::move(sets);
  }

  const Model& model() const override { return *model_; }

  ModelPtr recalibration(const Vector& eta) const override {
    DesignPtr design = Design::read({{eta.data(), 1}}, eta.size(), Constant::kAbsorbed);
    return std::make_shared<Cox>(std::move(design), without_offset_);
  }

  std::optional<Vector> coefficients(const Solution& solution) const override {
    return solution.coefficients();
  }

  Vector predictor(const Vector& theta) const override {
    Vector eta(sets_.rows());
    model_->predict(theta, eta);
    return eta;
  }

  // Unlike comparable_pairs it finds only totals, which is several times faster.
  std::pair<double, double> concordances(const Indices& rank, const Vector& counts) const override {
    const auto weight = [&](int row) -> TwoSamples {
      return sets_.weight_of(row) * TwoSamples(counts[row], 1);
    };
    RankWeights<TwoSamples> at_risk(rank.maxCoeff() + 1, TwoSamples::Zero());
    TwoSamples concordant = TwoSamples::Zero(), pairs = concordant;
    for (int t = 0, row = 0, first = 0; t < int(sets_.times.size()); ++t) {
      if (sets_.leaves.size()) {
        for (int k = sets_.first_leaving[t]; k < sets_.first_leaving[t + 1]; ++k) {
          at_risk.add(rank[sets_.leaving[k]], -weight(sets_.leaving[k]));
        }
      } else if (sets_.starts_stratum(t)) {
        for (; first < row; ++first) at_risk.add(rank[first], -weight(first));
      }
      const RiskSets::EventTime& time = sets_.times[t];
      for (; row < time.first_event; ++row) at_risk.add(rank[row], weight(row));
      for (int i = row; i < time.end; ++i) {
        concordant += weight(i) * (at_risk.below(rank[i]) + at_risk.at(rank[i]) / 2);
        pairs += weight(i) * at_risk.total();
      }
      for (; row < time.end; ++row) at_risk.add(rank[row], weight(row));
    }
    return {concordant[0] / pairs[0], concordant[1] / pairs[1]};
  }

  // The sample's baseline hazard H gives the risks 1 − exp(−H e^η). The intercept is the log of
  // the events observed by the horizon over those expected (Crowson et al. 2016).
  Risks risks(const Vector& eta, const Vector& counts) const override {
    if (!by_horizon_.size()) return {{}, std::nan("")};
    const Vector ratio = exp_of(eta.array() - (eta.maxCoeff() + eta.minCoeff()) / 2);
    // Rows that are never at risk end before their stratum's first event, and have no outcome.
    Vector hazard = Vector::Zero(eta.size());
    double observed = 0, expected = 0, cumulative = 0;
    SampleSums sample, own;
    const Index times = Index(sets_.times.size());
    for (Index t = 0, row = 0, first = 0; t < times; ++t) {
      const RiskSets::EventTime& time = sets_.times[t];
      sample = {sample.at_risk}, own = {own.at_risk};
      for (; row < time.end; ++row) {
        sample.add(sets_.weight_of(row), ratio[row], counts[row], row >= time.first_event);
        own.add(sets_.weight_of(row), ratio[row], 1, row >= time.first_event);
      }
      if (by_horizon_[time.first_event]) {
        const double step = sample.hazard_step(sets_.ties);
        cumulative += step;
        observed += own.weight;
        expected += own.weight * step / own.hazard_step(sets_.ties);
      }
      if (t + 1 < times && !sets_.starts_stratum(t + 1)) continue;
      hazard.segment(first, row - first) = cumulative * ratio.segment(first, row - first);
      first = row, cumulative = 0, sample = own = {};
    }
    return {1 - exp_of(-hazard.array()), std::log(observed / expected)};
  }

 private:
  const std::shared_ptr<const Cox> model_;
  const RiskSets& sets_;
  const Indices by_horizon_;
  std::shared_ptr<const RiskSets> without_offset_;
};

}  // namespace

std::shared_ptr<Assessor> survival_assessor(std::shared_ptr<const Cox> model,
                                            const Indices& by_horizon) {
  return std::make_shared<SurvivalAssessor>(std::move(model), by_horizon);
}

}  // namespace steadfit

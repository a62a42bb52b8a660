// The groups' effects have a closed form: they scale each group's means to its total. Those of the
// other factors take Newton's steps.
#include "models/absorbed/count_effects.hpp"

#include "base/functions.hpp"
#include "base/memory.hpp"

namespace steadfit {
namespace {

constexpr int kMostEffectSteps = 200;
// A step that changes no ratio of two means by more than this leaves about its square as the error.
constexpr double kLastEffectStep = 1e-5;
// Where some means can fall to 0, steps stay long, and this gain for each event ends them.
constexpr double kLeastEffectGain = 1e-14;
// Such a step is about 1 long or more, and gains about what those means have left.
constexpr double kFallingStep = 0.5, kUnsettledGains = 10;
// For the squared error of a step: relative to the step's own size, and for each event.
constexpr double kRoughestStep = 1e-3, kFinestStep = 1e-24;

class CountEffects {
 public:
  CountEffects(const std::shared_ptr<const Factors>& factors, const GlmOutcome& outcome,
               Vector& eta)
      : factors_(factors), outcome_(outcome), eta_(eta), grouping_(factors->grouping()) {
    level_events_.setZero(factors->levels());
    group_events_.setZero(grouping_.count());
    for (Index group = 0; group < grouping_.count(); ++group) {
      for (Index row = grouping_[group].first; row < grouping_[group].end(); ++row) {
        const double events = weight_of(row) * outcome.y[row];
        group_events_[group] += events;
        for (Index way = 0; way < factors->ways(); ++way) {
          level_events_[factors->levels_of(row)[way]] += events;
        }
      }
    }
  }

  CountFit maximize() {
    auto fit = after_step({});
    if (factors_->levels() == 0) return {fit};
    const double events = group_events_.sum();
    // Scaling each level to its total comes near at once, however far off it starts.
    const Eigen::ArrayXd ratios = level_events_.array() / fit->level_weight().array();
    fit = after_step(ratios.log() / double(factors_->ways()));
    double falling = 0;
    for (int count = 0; count < kMostEffectSteps; ++count) {
      const Vector score = level_events_ - fit->level_weight();
      const double size = (score.array().square() / fit->level_weight().array()).sum();
      if (!std::isfinite(size)) break;
      const double tolerance = size * std::min(kRoughestStep, size / events);
      const Vector step = fit->solve(score, std::max(tolerance, kFinestStep * events));
      // Along a step of range r the curvature changes by at most exp(r), so this much of it gains.
      const double range = range_of(step), length = range < 1 ? 1 : std::log1p(range) / range;
      if (range > 0) fit = after_step(length * step);
      const double gain = step.dot(score);
      if (range > 0) falling = range > kFallingStep ? gain : 0;
      if (range < kLastEffectStep || gain < kLeastEffectGain * events) {
        return {fit, kUnsettledGains * falling};
      }
    }
    return {};
  }

 private:
  double weight_of(Index row) const { return outcome_.weight.size() ? outcome_.weight[row] : 1; }

  double move_of(Index row, const Vector& step) const {
    double move = 0;
    for (Index way = 0; way < factors_->ways(); ++way) move += step[factors_->levels_of(row)[way]];
    return move;
  }

  // The most that the step changes a difference within a group, or a bound on that if it is small.
  double range_of(const Vector& step) const {
    const double bound = factors_->ways() * (step.maxCoeff() - step.minCoeff());
    if (bound < 1) return bound;
    double range = 0;
    for (Index group = 0; group < grouping_.count(); ++group) {
      double low = kInfinity, high = -kInfinity;
      for (Index row = grouping_[group].first; row < grouping_[group].end(); ++row) {
        const double move = move_of(row, step);
        low = std::min(low, move), high = std::max(high, move);
      }
      range = std::max(range, high - low);
    }
    return range;
  }

  std::shared_ptr<const FactorProjection> after_step(const Vector& step) {
    auto mean = allocate<Vector>(grouping_.rows());  // times the weight
    parallel_for(factors_->runs().size(), 10.0 * mean.size(), [&](Index r, int) {
      const Span run = factors_->runs()[r], all = grouping_.rows_of(run);
      for (Index group = run.first; group < run.end(); ++group) {
        const Span rows = grouping_[group];
        double highest = -kInfinity;
        for (Index row = rows.first; row < rows.end(); ++row) {
          if (step.size()) eta_[row] += move_of(row, step);
          highest = std::max(highest, eta_[row]);
        }
        for (Index row = rows.first; row < rows.end(); ++row) eta_[row] -= highest;
      }
      kernels.exp(eta_.data() + all.first, all.count, -kLargestExponent, 0,
                  mean.data() + all.first);
      if (outcome_.weight.size()) slice(mean, all) *= slice(outcome_.weight, all);
      for (Index group = run.first; group < run.end(); ++group) {
        const Span rows = grouping_[group];
        const double scale = group_events_[group] / slice(mean, rows).sum(),
                     effect = std::log(scale);
        for (Index row = rows.first; row < rows.end(); ++row)
          mean[row] *= scale, eta_[row] += effect;
      }
      checkpoint();
    });
    return std::make_shared<FactorProjection>(factors_, std::move(mean));
  }

  const std::shared_ptr<const Factors>& factors_;
  const GlmOutcome& outcome_;
  Vector& eta_;
  const Grouping& grouping_;
  Vector level_events_, group_events_;
};

}  // namespace

CountFit add_count_effects(const std::shared_ptr<const Factors>& factors, const GlmOutcome& outcome,
                           Vector& eta) {
  return CountEffects(factors, outcome, eta).maximize();
}

}  // namespace steadfit

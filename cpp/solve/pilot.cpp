#include "solve/pilot.hpp"

#include "base/linalg.hpp"
#include "solve/conditioning.hpp"

namespace steadfit {
namespace {

// One row of each run, at a place that no periodic pattern follows.
Indices pilot_rows(Index count) {
  constexpr Index kGoldenRatio = 40503, kFractionBits = 12;  // Fibonacci hashing
  Indices rows(count);
  for (Index k = 0; k < count; ++k) {
    rows[k] =
        int(k * tuning::kPilotStride + (k * kGoldenRatio >> kFractionBits) % tuning::kPilotStride);
  }
  return rows;
}

// The v d of tuning.hpp.
double change_over(const Point& point, const Vector& move) {
  return point.predictor_variance * std::sqrt(move.dot(point.information * move));
}

// The exact objective, but for the penalty's gradient. That takes a pass of its own, and it hardly
// changes in the last steps, so it is kept for as long as it is sure to be accurate.
class KeptPenaltyGradient final : public Objective {
 public:
  KeptPenaltyGradient(Penalized& exact, Point start)
      : Objective(exact.coordinates(), exact.information_kind()),
        exact_(exact),
        last_exact_(std::move(start)) {}

  Point at(const Vector& theta) override {
    const Point& last = last_exact_;
    if (last.valid() && last.predictor_variance < tuning::kSpreadVariance &&
        change_over(last, theta - last.theta) <= tuning::kKeptGradientError) {
      return exact_.at(theta, &last);
    }
    return last_exact_ = exact_.at(theta);
  }
  bool has_observed_information() const override { return true; }

 private:
  Penalized& exact_;
  Point last_exact_;
};

// Makes the next step the last: the sample shows how it changes the information. False if it
// cannot.
bool finish_from_sample(const Problem& sample, Maximum& maximum) {
  Point& point = maximum.point;
  const std::unique_ptr<Likelihood> small = sample.likelihood();
  const Expansion before = small->expand(point.theta, Derivatives::kInformation);
  const Expansion after = small->expand(maximum.theta(), Derivatives::kInformation);
  if (!std::isfinite(before.loglik + after.loglik)) return false;
  const Matrix change = double(tuning::kPilotStride) * (after.information - before.information);
  const std::optional<Matrix> factor = cholesky(point.information + change);
  if (!factor) return false;

  // The point takes the step, over which the score falls by the mean of the two informations.
  const Vector surplus = change * maximum.step / 2;
  maximum.stop = Stop::kConverged;
  point = maximum.after_step();
  point.score -= surplus;
  point.gradient -= surplus;
  point.information += change;
  point.root = upper_inverse(*factor);
  maximum.step = -point.unwhitened(point.whitened(surplus));
  maximum.decrement = -maximum.step.dot(surplus);
  ++maximum.iterations;
  return true;
}

}  // namespace

Pilot pilot_fit(const Problem& problem, Penalized& objective) {
  using namespace tuning;
  const Index rows = problem.rows() / kPilotStride;
  const Vector neutral = problem.start();
  if (problem.information_kind() == Information::kQuadratic ||
      problem.coordinates().are_sparse() ||  // a sample would miss some parameters
      rows < kFewestPilotRows + kPilotRowsPerParameter * neutral.size()) {
    return {neutral};
  }

  const ProblemPtr sample = problem.subsample(pilot_rows(rows));
  Penalized small(*sample, objective.penalty());
  Point start = small.at(pilot_fit(*sample, small).start);
  if (!is_well_conditioned(sample->coordinates(), start)) return {neutral};
  Maximum pilot =
      maximize(small, std::move(start), {}, {kPilotDecrement, kInfinity, kPilotVariance});
  if (!pilot.converged()) return {neutral};

  // The penalty's gradient does not grow with the rows, so the sample's stands in for it.
  Point anchor = pilot.after_step();
  anchor.information *= double(kPilotStride);
  anchor.root /= std::sqrt(double(kPilotStride));
  FixedInformation fixed(objective, anchor);
  const double decrement = std::clamp(kPilotTrust / square(anchor.predictor_variance),
                                      kTightestAfterPilot, kLoosestAfterPilot);
  const Maximum improved = maximize(fixed, fixed.at(anchor.theta), {}, {decrement});
  return improved.converged() ? Pilot{improved.theta(), sample} : Pilot{neutral};
}

Maximum maximize_after_pilot(Penalized& objective, const Problem& sample, Point start,
                             const Tolerance& tolerance) {
  if (objective.penalty() == 0 || !objective.has_observed_information() || start.layout ||
      start.levels) {
    return maximize(objective, std::move(start), {}, tolerance);
  }
  KeptPenaltyGradient kept(objective, start);
  Maximum maximum = maximize(kept, std::move(start), {}, tolerance, [](const Maximum& run) {
    using namespace tuning;
    const bool is_spread = run.point.predictor_variance < kSpreadVariance;
    return change_over(run.point, run.step) <= (is_spread ? kSampledChange : kSampledChangeOfFew);
  });
  if (maximum.stop != Stop::kAbandoned || finish_from_sample(sample, maximum)) return maximum;
  return maximize(objective, std::move(maximum.point), {}, tolerance);
}

}  // namespace steadfit

#include "solve/fit.hpp"

#include "solve/conditioning.hpp"
#include "solve/pilot.hpp"
#include "solve/ray.hpp"
#include "solve/search.hpp"

namespace steadfit {
namespace {

Tolerance estimate_tolerance(const Problem& problem, const FitOptions& options) {
  if (problem.information_kind() == Information::kQuadratic) return {0};
  const bool may_diverge = options.penalty == 0 && !options.known_finite;
  const double move = std::clamp(tuning::kMovePerRow * double(problem.rows()),
                                 tuning::kTightestMove, tuning::kLoosestMove);
  return {tuning::kEstimateDecrement, move, may_diverge ? tuning::kDivergingVariance : kInfinity};
}

struct Start {
  Point point;
  ProblemPtr sample{};  // the pilot's, if the point is
};

Start first_point(const Problem& problem, Penalized& objective, const FitOptions& options) {
  const Vector neutral = problem.start();
  const Pilot guess = options.init ? Pilot{problem.coordinates().from_user() * *options.init}
                                   : pilot_fit(problem, objective);
  Point point = objective.at(guess.start);
  const bool near = point.valid() && point.predictor_variance < tuning::kNearStartVariance &&
                    point.whitened(point.gradient).squaredNorm() < tuning::kNearStartDecrement;
  if (!near && guess.start != neutral) {
    Point plain = objective.at(neutral);
    if (plain.value > point.value || !point.valid()) return {std::move(plain)};
  }
  return {std::move(point), guess.sample};
}

// What to whiten by, if a maximum has lost too many digits to collinearity.
std::optional<Matrix> refining_root(const Problem& problem, const Point& point) {
  if (!point.valid() || variance_inflation(point) <= tuning::kInflationToRefine)
    return std::nullopt;
  return whitening_root(problem.coordinates(), point);
}

void set_estimate(Solution& solution, Penalized& objective, Maximum maximum) {
  if (maximum.converged()) solution.level_peaks = objective.level_peaks(maximum.point);
  solution.point = maximum.converged() ? maximum.after_step() : std::move(maximum.point);
  if (!solution.point.levels && !solution.point.layout) return;
  solution.by_levels = solution.point;
  solution.point = solution.point.dense();
}

}  // namespace

std::shared_ptr<Rays> no_rays_yet() { return std::make_shared<Rays>(); }

Solution whitened_by(Solution solution, const Matrix& root) {
  const Matrix factor = upper_inverse(root);
  solution.by_levels.reset();
  solution.level_peaks.clear();
  solution.rays = no_rays_yet();
  const auto convert = [&](Point& point) {
    point = point.dense();
    point.theta = factor * point.theta;
    point.value += 2 * solution.penalty * root.diagonal().array().log().sum();
    point.score = root.transpose() * point.score;
    point.gradient = root.transpose() * point.gradient;
    point.information = product(root.transpose(), product(point.information, root));
    point.curvature = {};
    point.root = product(factor, point.root);
  };
  convert(solution.point);
  for (Point& maximum : solution.lesser_maxima) convert(maximum);
  solution.problem = solution.problem->whitened(factor);
  return solution;
}

Solution fit(ProblemPtr problem, const FitOptions& options) {
  const Tolerance tolerance = estimate_tolerance(*problem, options);
  std::optional<Penalized> objective = Penalized::by_levels(*problem, options.penalty);
  const auto switch_to = [&](ProblemPtr other) {
    objective.emplace(Penalized::by_levels(*other, options.penalty));
    problem = std::move(other);
  };

  Start start = first_point(*problem, *objective, options);
  if (!is_well_conditioned(problem->coordinates(), start.point)) {
    switch_to(conditioned(problem));
    start = first_point(*problem, *objective, options);
  }
  const bool began_neutral = start.point.theta == problem->start();
  Maximum maximum = start.sample ? maximize_after_pilot(*objective, *start.sample,
                                                        std::move(start.point), tolerance)
                                 : maximize(*objective, std::move(start.point), {}, tolerance);

  const bool finite = tolerance.predictor_variance == kInfinity;
  if (const auto root = finite ? refining_root(*problem, maximum.point) : std::nullopt) {
    const Matrix factor = upper_inverse(*root);
    const int iterations = maximum.iterations;
    switch_to(problem->whitened(factor));
    maximum = maximize(*objective, objective->at(factor * maximum.point.theta), {}, tolerance);
    maximum.iterations += iterations;
  }

  Solution solution{problem, options.penalty, maximum.stop, maximum.iterations, {}, {}};
  if (options.penalty > 0 && may_hide_maxima(problem->information_kind(), maximum.point) &&
      !(maximum.converged() && has_only_empty_groups(*objective, maximum.point))) {
    std::vector<Vector> seeds;
    if (!began_neutral) seeds.push_back(problem->start());
    const double effort = search_effort(*objective, maximum.point.theta);
    std::vector<Maximum> maxima =
        search(*objective, std::move(maximum), {}, tolerance, seeds, effort);
    maximum = escape_saddle(*objective, std::move(maxima.front()), tolerance);
    for (std::size_t k = 1; k < maxima.size(); ++k) {
      if (maxima[k].converged()) solution.lesser_maxima.push_back(maxima[k].after_step());
    }
  }
  maximum = climb_levels(*objective, std::move(maximum), {}, tolerance);
  solution.stop = maximum.stop;
  // The search may have ended where the weight lies on other rows.
  const auto root =
      solution.lesser_maxima.empty() ? std::nullopt : refining_root(*problem, maximum.point);
  set_estimate(solution, *objective, std::move(maximum));
  if (root) {
    solution = whitened_by(solution, *root);
    Penalized whitened = Penalized::by_levels(*solution.problem, options.penalty);
    Maximum refined = maximize(whitened, whitened.at(solution.point.theta), {}, tolerance);
    if (refined.converged()) set_estimate(solution, whitened, std::move(refined));
  }
  return solution;
}

}  // namespace steadfit

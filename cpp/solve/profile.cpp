#include "solve/profile.hpp"

#include <algorithm>
#include <array>

#include "base/task.hpp"
#include "solve/constrained.hpp"
#include "solve/search.hpp"

namespace steadfit {
namespace {

constexpr double kNotFound = std::numeric_limits<double>::quiet_NaN();

Constraint at_place(const Vector& normal, double place) {
  return {normal, Vector::Constant(1, place)};
}

// Follows one branch of constrained maxima up normalᵀθ, to where the signed root of the deviance
// is z. That root is nearly linear, so it takes Newton steps on it, within a bracket.
class LimitSearch {
 public:
  LimitSearch(ConstrainedSolver& solver, const Vector& normal, double z, const Point& from)
      : solver_(solver), normal_(normal), z_(z), inside_(profile_point(from)) {}

  struct End {
    double limit = kNotFound;
    Maximum maximum;  // the last constrained maximum
  };

  // The start that the quadratic approximation gives.
  Vector plain_start() const { return start_at(next_place(), inside_.point); }

  struct Guess {
    Vector start;
    bool is_nearly_cubic = false;  // whether the profile is, so that one guess serves both limits
  };

  // From the estimate of well-behaved data, O(np) steps find both a better start and its place.
  Guess guess() {
    const double place = next_place();
    const std::optional<Maximum> rough = solver_.approach(at_place(normal_, place));
    if (!rough) return {plain_start()};
    const ProfilePoint near = profile_point(rough->after_step());
    const bool usable = std::abs(near.excess) < tuning::kUsableExcess && near.rate > 0;
    return {start_at(usable ? near.newton_place() : place, near.point),
            usable && rough->iterations == 0 && std::abs(near.excess) < tuning::kCubicExcess};
  }

  End run(const Vector& first_start) {
    for (int count = 0; count < tuning::kMostProfilePoints; ++count) {
      const double place = count == 0 ? normal_.dot(first_start) : next_place();
      const Vector start = count == 0 ? first_start : start_at(place, base().point);
      auto [maximum, settled] =
          solver_.local_maximum(start, at_place(normal_, place), roughness(count));
      if (!maximum.converged()) {
        restrict_moves((place - inside_.place) / tuning::kMoveDivisor);
        continue;
      }
      ProfilePoint next = profile_point(maximum.after_step());
      if (settled && is_at_limit(next)) return {next.newton_place(), std::move(maximum)};
      // A rough maximum very near the limit may be on the wrong side of it, so it bounds nothing.
      const bool bounds = settled || std::abs(next.excess) > maximum.decrement;
      record(std::move(next), bounds, count);
    }
    return {};
  }

 private:
  // One constrained maximum on the way.
  struct ProfilePoint {
    Point point;
    double place;   // normalᵀθ
    double excess;  // the signed root of the deviance, less z
    double rate;    // its derivative in the place
    double error;   // the standard error of the place
    double newton_place() const { return place - excess / rate; }
  };

  ProfilePoint profile_point(Point point) const {
    const Vector whitened = point.whitened(normal_);
    const double error = whitened.norm(), place = normal_.dot(point.theta);
    const double slope = whitened.dot(point.whitened(point.gradient)) / square(error);
    const double root = std::sqrt(std::max(0.0, 2 * (solver_.estimate().value - point.value)));
    // At a maximum the slope says nothing, but the curvature does.
    const bool level = root < tuning::kLevelRoot || std::abs(slope) * error < tuning::kLevelSlope;
    return {std::move(point), place, root - z_, level ? 1 / error : -slope / root, error};
  }

  const ProfilePoint& base() const {
    if (unsure_) return *unsure_;
    if (only_from_inside_) return inside_;
    return outside_ && outside_->excess < -inside_.excess ? *outside_ : inside_;
  }

  double next_place() const {
    const double newton = base().newton_place();
    const double distance = inside_.place - normal_.dot(solver_.estimate().theta);
    const double farthest =
        outside_ ? outside_->place
                 : inside_.place + std::max(tuning::kMostExpansion * distance,
                                            tuning::kWaldMargin * z_ * inside_.error);
    const bool usable = newton > inside_.place && newton < farthest && !(outside_ && stalled_);
    const double fallback = outside_ ? (inside_.place + farthest) / 2 : farthest;
    return std::min(usable ? newton : fallback, inside_.place + longest_move_);
  }

  Vector start_at(double place, const Point& from) const {
    return at_place(normal_, place).nearest(from.theta, from);
  }

  // Far from the limit a rough maximum serves, and the next point finishes it.
  double roughness(int count) const {
    if (count < tuning::kGuidingPoints && base().point.has_mild_penalty())
      return tuning::kGuidingDecrement;
    return std::min(tuning::kRoughestDecrement, tuning::kRoughness * square(square(base().excess)));
  }

  // The stopping rule: whether one more Newton step, which is not evaluated, is accurate enough.
  bool is_at_limit(const ProfilePoint& at) const {
    const double variance =
        std::max(solver_.estimate().predictor_variance, at.point.predictor_variance);
    return at.rate > 0 && square(at.excess) < std::clamp(tuning::kLimitError / std::sqrt(variance),
                                                         tuning::kTightestSquaredExcess,
                                                         tuning::kLoosestSquaredExcess);
  }

  void record(ProfilePoint next, bool bounds, int count) {
    stalled_ = count > tuning::kPointsBeforeStall &&
               std::abs(next.excess) > tuning::kStalledRatio * last_excess_;
    only_from_inside_ = only_from_inside_ || stalled_;
    last_excess_ = std::abs(next.excess);
    longest_move_ *= tuning::kMoveGrowth;
    unsure_.reset();
    if (!bounds) {
      unsure_ = std::make_unique<ProfilePoint>(std::move(next));
    } else if (next.excess <= 0) {
      inside_ = std::move(next);
    } else {
      outside_ = std::make_unique<ProfilePoint>(std::move(next));
    }
    if (!outside_) return;
    // A bracket that closes on a jump, not on a steep wall, has its outer end on a lower branch.
    const double rate = std::max({inside_.rate, 1 / inside_.error, outside_->rate});
    if ((outside_->place - inside_.place) * rate < tuning::kJumpShare * -inside_.excess) {
      outside_.reset();
      restrict_moves(tuning::kRiseAfterJump / rate);
    }
  }

  void restrict_moves(double longest_move) {
    only_from_inside_ = true;
    longest_move_ = longest_move;
    unsure_.reset();
  }

  ConstrainedSolver& solver_;
  const Vector normal_;
  const double z_;
  ProfilePoint inside_;
  std::unique_ptr<ProfilePoint> outside_, unsure_;
  bool only_from_inside_ = false;    // which is surely on the right branch
  double longest_move_ = kInfinity;  // from there
  double last_excess_ = kInfinity;
  bool stalled_ = false;
};

// Starts for the lower and the upper limit. A cubic term moves both alike, so one guess may do.
std::array<Vector, 2> starts_of(ConstrainedSolver& solver, const Vector& normal, double z) {
  LimitSearch down(solver, -normal, z, solver.estimate()), up(solver, normal, z, solver.estimate());
  const LimitSearch::Guess upper = up.guess();
  if (!upper.is_nearly_cubic) return {down.guess().start, upper.start};
  return {down.plain_start() + (upper.start - up.plain_start()), upper.start};
}

// Where no branch can be followed: bisection on the deviance, which has more ways to a maximum.
double limit_by_bisection(ConstrainedSolver& solver, const Vector& normal, double z) {
  const Point& estimate = solver.estimate();
  const double centre = normal.dot(estimate.theta);
  const double error = estimate.whitened(normal).norm();
  double inside = 0, outside = kInfinity, distance = z * error;
  for (int count = 0; count < tuning::kMostBisections; ++count) {
    const double deviance = solver.deviance(at_place(normal, centre + distance));
    if (std::abs(deviance - square(z)) < tuning::kBisectedDeviance) return centre + distance;
    if (deviance < -tuning::kBisectedDeviance) break;  // the estimate is not the highest maximum
    // A fit that fails is taken to lie outside. If it does not, the bracket never meets the cutoff.
    (deviance < square(z) ? inside : outside) = distance;
    distance = std::min(2 * distance, (inside + outside) / 2);
  }
  return kNotFound;
}

// A maximum above the floor that one level's other peak makes beyond a limit, across a gap.
std::optional<Point> level_peak_beyond(ConstrainedSolver& solver, const Vector& normal,
                                       double limit, double floor) {
  const Point& estimate = solver.estimate();
  for (const LevelPeak& peak : solver.solution().level_peaks) {
    if (estimate.value + most_gain(peak, estimate) < floor) continue;
    const Vector start = estimate.theta + estimate.layout->move_to(peak);
    if (normal.dot(start) < limit) continue;
    const Maximum maximum = solver.local_maximum(start, {}).maximum;
    if (maximum.converged() && maximum.value() > floor && normal.dot(maximum.theta()) > limit) {
      return maximum.after_step();
    }
  }
  return std::nullopt;
}

// The largest value of normalᵀθ in the confidence set.
double upper_limit(ConstrainedSolver& solver, const Vector& normal, double z, const Vector& start) {
  const double floor = solver.estimate().value - square(z) / 2;
  Point from = solver.estimate();
  for (const Point& maximum : solver.solution().lesser_maxima) {  // the set need not be an interval
    if (maximum.value > floor && normal.dot(maximum.theta - from.theta) > 0) from = maximum;
  }
  for (int branch = 0; branch < tuning::kMostBranches; ++branch) {
    LimitSearch limit_search(solver, normal, z, from);
    const bool at_estimate = from.theta == solver.estimate().theta;
    auto [limit, maximum] = limit_search.run(at_estimate ? start : limit_search.plain_start());
    if (std::isnan(limit)) break;
    const double reached = maximum.value();
    const Constraint there = at_place(normal, normal.dot(maximum.point.theta));
    maximum = solver.highest(std::move(maximum), there);
    if (maximum.value() >= std::max(reached, floor) + tuning::kHigherBranch) {
      from = maximum.after_step();
    } else if (std::optional<Point> peak = level_peak_beyond(solver, normal, limit, floor)) {
      from = std::move(*peak);
    } else {
      return limit;
    }
  }
  // Far out, the likelihood has underflowed, and every one of its fits would fail slowly.
  constexpr double kFarthestBisected = 4;
  return z <= kFarthestBisected ? limit_by_bisection(solver, normal, z) : kNotFound;
}

double likelihood_ratio(ConstrainedSolver& solver, const Constraint& constraint) {
  const double deviance = solver.deviance(constraint);
  // Beyond rounding, a negative deviance would show that the estimate is not the highest maximum.
  const double rounding =
      tuning::kDevianceError + tuning::kRelativeDevianceError * std::abs(solver.estimate().value);
  return deviance > -rounding ? std::max(0.0, deviance) : kNotFound;
}

// Runs solve(solver, item) for each item. With fewer items than threads, the passes over the
// data are threaded instead.
template <class Solve>
void for_each_constrained_fit(const Solution& solution, Index count, const Solve& solve) {
  const Problem& problem = *solution.problem;
  const double each = tuning::kPassesPerFit * problem.pass_time() + tuning::kFitOverhead;
  const bool across = worker_count(count, count * each) >=
                      worker_count(problem.pass_parts(), each / tuning::kPassesPerFit);
  const double time = across ? count * each : 0;
  std::vector<std::optional<ConstrainedSolver>> solvers(worker_count(count, time));
  parallel_for(count, time, [&](Index item, int worker) {
    if (!solvers[worker]) solvers[worker].emplace(solution);
    solve(*solvers[worker], item);
  });
}

// The same contrasts of a larger problem's last coefficients. A profile follows one branch of the
// others, so only the larger problem can be searched for higher ones.
Matrix among_all(const Matrix& contrasts, const Solution& whole) {
  Matrix all = Matrix::Zero(whole.point.theta.size(), contrasts.cols());
  all.bottomRows(contrasts.rows()) = contrasts;
  return all;
}

}  // namespace

RowMatrix profile_limits(const Solution& solution, const Matrix& contrasts, const Vector& z) {
  if (const Solution* whole = solution.problem->unprofiled()) {
    return profile_limits(*whole, among_all(contrasts, *whole), z);
  }
  const Matrix normals = product(solution.problem->coordinates().to_user().transpose(), contrasts);
  std::vector<std::array<Vector, 2>> starts(contrasts.cols());
  std::vector<std::array<std::optional<double>, 2>> known(contrasts.cols());
  for_each_constrained_fit(solution, starts.size(), [&](ConstrainedSolver& solver, Index j) {
    known[j] = solver.limits_on_rays(normals.col(j), z[j]);
    if (!known[j][0] || !known[j][1]) starts[j] = starts_of(solver, normals.col(j), z[j]);
  });
  RowMatrix limits(contrasts.cols(), 2);
  for_each_constrained_fit(solution, limits.size(), [&](ConstrainedSolver& solver, Index item) {
    const double side = item % 2 ? 1 : -1;
    const Index j = item / 2, k = item % 2;
    limits(j, k) = known[j][k]
                       ? *known[j][k]
                       : side * upper_limit(solver, side * normals.col(j), z[j], starts[j][k]);
    add_progress(1);
  });
  return limits;
}

Vector likelihood_ratios(const Solution& solution, const std::vector<Constraint>& hypotheses) {
  if (const Solution* whole = solution.problem->unprofiled()) {
    std::vector<Constraint> widened = hypotheses;
    for (Constraint& each : widened) each.normals = among_all(each.normals, *whole);
    return likelihood_ratios(*whole, widened);
  }
  // A contrast names few coefficients, so it takes only those rows of the transform.
  const Matrix transposed = solution.problem->coordinates().to_user().transpose();
  Vector ratios(hypotheses.size());
  for_each_constrained_fit(solution, ratios.size(), [&](ConstrainedSolver& solver, Index item) {
    const auto& [contrasts, values] = hypotheses[item];
    Matrix normals = Matrix::Zero(contrasts.rows(), contrasts.cols());
    for (Index k = 0; k < contrasts.cols(); ++k) {
      for (Index j = 0; j < contrasts.rows(); ++j) {
        if (contrasts(j, k) != 0) normals.col(k) += contrasts(j, k) * transposed.col(j);
      }
    }
    ratios[item] = likelihood_ratio(solver, {std::move(normals), values});
    add_progress(1);
  });
  return ratios;
}

}  // namespace steadfit

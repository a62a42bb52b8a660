#include "solve/profile.hpp"

#include <algorithm>

#include "solve/search.hpp"

namespace steadfit {
namespace {

constexpr double kNotFound = std::numeric_limits<double>::quiet_NaN();

// Maximizes under constraints, starting from what is known at the estimate.
class Profiler {
 public:
  explicit Profiler(const Solution& solution)
      : solution_(solution), estimate_(solution.point), exact_(*solution.model, solution.penalty) {}

  double likelihood_ratio(const Constraint& constraint) {
    const Vector start = approach(constraint.nearest(estimate_.theta, estimate_), constraint).first;
    Summit summit = settle(exact_.at(start), constraint);
    if (!summit.converged()) {
      summit = settle(exact_.at(constraint.nearest(neutral_start(exact_.model()), estimate_)),
                      constraint);
    }
    summit = highest(std::move(summit), constraint);
    return summit.converged() ? std::max(0.0, 2 * (estimate_.value - summit.value())) : kNotFound;
  }

  // The largest value of normalᵀθ in the confidence set.
  double upper_limit(const Vector& normal, double z) {
    constexpr int kMostBranches = 12;
    const double floor = estimate_.value - square(z) / 2;
    Point from = estimate_;
    for (const Point& maximum : solution_.lesser_maxima) {  // the set need not be an interval
      if (maximum.value > floor && normal.dot(maximum.theta - from.theta) > 0) from = maximum;
    }
    for (int branch = 0; branch < kMostBranches; ++branch) {
      auto [limit, summit] = walk(from, normal, z, branch == 0);
      if (std::isnan(limit)) break;
      const double reached = summit.value();
      const Constraint there = at(normal, normal.dot(summit.point.theta));
      summit = highest(std::move(summit), there);
      if (summit.value() < std::max(reached, floor) + 1e-7) return limit;
      from = summit.top();
    }
    return kNotFound;
  }

 private:
  // One constrained maximum on the way to a limit.
  struct Station {
    Point point;
    double place;  // normalᵀθ
    double gap;    // the signed root of the deviance, less z
    double rate;   // its derivative in the place
  };

  static Constraint at(const Vector& normal, double place) {
    return {normal, Vector::Constant(1, place)};
  }

  // The quadratic model predicts the last step's gain, to a relative error of about the reach.
  Tolerance tolerance(double reach) const {
    const bool observed = exact_.model().information_kind() != Information::kExpected;
    return {std::clamp(1e-7 / reach, 1e-10, observed ? 1e-4 : 1e-7)};
  }

  Summit settle(Point start, const Constraint& constraint) {
    const Tolerance needed = tolerance(std::max(estimate_.reach, start.reach));
    return climb(exact_, std::move(start), constraint, needed);
  }

  // A better start and its approximate value, from O(np) steps, where those can be trusted.
  std::pair<Vector, std::optional<Summit>> approach(const Vector& start,
                                                    const Constraint& constraint) {
    if (estimate_.reach > 1) return {start, std::nullopt};
    Frozen frozen(exact_, estimate_);
    Summit summit = climb(frozen, frozen.at(start), constraint, {1e-2});
    if (!summit.converged()) return {start, std::nullopt};
    return {summit.theta(), std::move(summit)};
  }

  // The estimate has been searched around already. In large data most constraints leave its
  // uncertain rows as they were, and so cannot have made a new maximum.
  bool calls_for_search(const Point& point) const {
    if (!point.valid()) return false;
    if (!solution_.lesser_maxima.empty()) return true;
    if (!may_hide_maxima(exact_, point) && !may_hide_maxima(exact_, estimate_)) return false;
    const bool changed = std::abs(std::log(point.reach / estimate_.reach)) > 0.3;
    return changed || search_effort(exact_.model().design()) == 1;
  }

  Summit highest(Summit summit, const Constraint& constraint) {
    if (!calls_for_search(summit.point)) return summit;
    std::vector<Vector> seeds{constraint.nearest(estimate_.theta, estimate_),
                              constraint.nearest(neutral_start(exact_.model()), estimate_)};
    for (const Point& maximum : solution_.lesser_maxima) {
      seeds.push_back(constraint.nearest(maximum.theta, maximum));
    }
    const Tolerance needed = tolerance(summit.point.reach);
    return std::move(search(exact_, std::move(summit), constraint, needed, seeds).front());
  }

  Station station(Point point, const Vector& normal, double z) const {
    const Vector whitened = point.root.transpose() * normal;
    const double slope =
        whitened.dot(point.root.transpose() * point.gradient) / whitened.squaredNorm();
    const double root = std::sqrt(std::max(0.0, 2 * (estimate_.value - point.value)));
    // At a maximum the slope says nothing, but the curvature does.
    const bool level = root < 1e-3 || std::abs(slope) * whitened.norm() < 1e-4;
    const double place = normal.dot(point.theta);
    return {std::move(point), place, root - z, level ? 1 / whitened.norm() : -slope / root};
  }

  // Newton's method on the signed root of the deviance, which is nearly linear, within a bracket.
  // Returns the limit and the last constrained maximum.
  std::pair<double, Summit> walk(const Point& from, const Vector& normal, double z, bool first) {
    constexpr int kMostStations = 200;
    Station inside = station(from, normal, z);
    std::optional<Station> outside, unsure;
    const double origin = normal.dot(estimate_.theta);
    double stride = kInfinity;  // shrinks when a constrained fit fails
    double last_gap = kInfinity;
    bool bisect = false;

    for (int count = 0; count < kMostStations; ++count) {
      const Station* base = outside && outside->gap < -inside.gap ? &*outside : &inside;
      if (unsure) base = &*unsure;
      double place = base->place - base->gap / base->rate;
      if (!outside) {
        const double error = (inside.point.root.transpose() * normal).norm();
        const double farthest =
            inside.place + std::max(2 * (inside.place - origin), 1.01 * z * error);
        if (!(place > inside.place && place < farthest)) place = farthest;
      } else if (bisect || !(place > inside.place && place < outside->place)) {
        place = (inside.place + outside->place) / 2;
      }
      if (stride < kInfinity) {
        base = &inside;
        place = std::min(place, inside.place + stride);
      }

      Vector start = at(normal, place).nearest(base->point.theta, base->point);
      if (first && count == 0) {
        if (auto [theta, rough] = approach(start, at(normal, place)); rough) {
          const Station guess = station(rough->top(), normal, z);
          if (std::abs(guess.gap) < 0.5 && guess.rate > 0) place -= guess.gap / guess.rate;
          start = at(normal, place).nearest(theta, estimate_);
        }
      }
      Point point = exact_.at(start);
      const double reach = std::max(estimate_.reach, point.reach);
      const Tolerance needed = tolerance(reach);
      // Far from the limit a rough maximum serves, and the next station finishes it.
      const double rough =
          count < 2 && reach < 1 ? 1e-3 : std::min(1e-4, 1e-3 * square(square(base->gap)));
      const Tolerance used{std::max(needed.decrement, rough)};
      Summit summit = climb(exact_, std::move(point), at(normal, place), used);
      if (!summit.converged()) {
        stride = (place - inside.place) / 3;
        continue;
      }
      stride *= 2;

      Station next = station(summit.top(), normal, z);
      const bool settled =
          used.decrement == needed.decrement || summit.decrement <= needed.decrement;
      if (settled && next.rate > 0 && square(next.gap) * std::sqrt(reach) < 1e-7 &&
          std::abs(next.gap) < 1e-2) {
        return {next.place - next.gap / next.rate, std::move(summit)};
      }
      bisect = count > 3 && std::abs(next.gap) > 0.5 * last_gap;
      last_gap = std::abs(next.gap);
      // A rough maximum very near the limit may be on the wrong side of it, so it bounds nothing.
      if (!settled && last_gap < summit.decrement) {
        unsure = std::move(next);
        continue;
      }
      unsure.reset();
      if (next.gap <= 0) {
        inside = std::move(next);
      } else {
        outside = std::move(next);
      }
      // A bracket that closes on a jump has its outer end on a lower branch of maxima.
      if (outside && (outside->place - inside.place) * std::abs(inside.rate) < 1e-2 * -inside.gap) {
        outside.reset();
      }
    }
    return {kNotFound, {}};
  }

  const Solution& solution_;
  const Point& estimate_;
  Penalized exact_;
};

// Runs solve(profiler, item) for each item. With fewer items than threads, the passes over the
// data are threaded instead.
template <class Solve>
void for_each_problem(const Solution& solution, Index count, const Solve& solve) {
  const Design& design = solution.model->design();
  const double each = 6 * gram_pass_time(design.rows(), design.width()) + 1e4;
  const bool across =
      worker_count(count, count * each) >= worker_count(design.chunks().size(), each / 6);
  const double time = across ? count * each : 0;
  std::vector<std::optional<Profiler>> profilers(worker_count(count, time));
  parallel_for(count, time, [&](Index item, int worker) {
    if (!profilers[worker]) profilers[worker].emplace(solution);
    solve(*profilers[worker], item);
    add_progress(1);
  });
}

}  // namespace

RowMatrix profile_limits(const Solution& solution, const Matrix& contrasts, double z) {
  const Matrix normals = solution.model->design().transform().transpose() * contrasts;
  RowMatrix limits(contrasts.cols(), 2);
  for_each_problem(solution, limits.size(), [&](Profiler& profiler, Index item) {
    const double side = item % 2 ? 1 : -1;
    limits(item / 2, item % 2) = side * profiler.upper_limit(side * normals.col(item / 2), z);
  });
  return limits;
}

Vector likelihood_ratios(const Solution& solution, const std::vector<Constraint>& hypotheses) {
  const Matrix transform = solution.model->design().transform();
  Vector ratios(hypotheses.size());
  for_each_problem(solution, ratios.size(), [&](Profiler& profiler, Index item) {
    const auto& [normals, values] = hypotheses[item];
    ratios[item] = profiler.likelihood_ratio({transform.transpose() * normals, values});
  });
  return ratios;
}

}  // namespace steadfit

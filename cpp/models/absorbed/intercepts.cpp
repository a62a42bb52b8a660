#include "models/absorbed/intercepts.hpp"

#include "base/memory.hpp"

namespace steadfit {
namespace {

constexpr int kMostInterceptSteps = 200;
// The adjustment and the penalty depend on the intercepts to first order, so they must be exact.
constexpr double kInterceptError = 1e-11;
constexpr double kFirstInterceptMove = 2;
// Newton's steps that shrink by less than this are creeping along a tail.
constexpr double kSlowInterceptSteps = 0.8;
constexpr double kTimeForARowsIntercept = 100;

// Newton's method on a falling score. Where that is slow, it doubles its moves until it has passed
// the root, and then bisects.
class InterceptSearch {
 public:
  bool is_done() const { return is_done_; }

  double next_move(double score, double curvature) {
    (score > 0 ? low_ : high_) = place_;
    const double newton = score / curvature;
    is_done_ = std::abs(newton) < kInterceptError || high_ - low_ < kInterceptError;
    if (is_done_) return 0;
    const bool is_slow = !(std::abs(newton) < kSlowInterceptSteps * last_);
    double move = newton;
    if (last_ == 0) {
      move = std::clamp(newton, -kFirstInterceptMove, kFirstInterceptMove);
    } else if (high_ - low_ == kInfinity) {
      is_doubling_ = is_doubling_ || is_slow;
      if (is_doubling_) move = std::copysign(2 * last_, score);
    } else if (is_slow || place_ + newton <= low_ || place_ + newton >= high_) {
      move = (low_ + high_) / 2 - place_;
    }
    place_ += move;
    last_ = std::abs(move);
    return move;
  }

 private:
  double place_ = 0, last_ = 0, low_ = -kInfinity, high_ = kInfinity;
  bool is_done_ = false, is_doubling_ = false;
};

// It solves a few groups side by side, so that their rows fill tiles.
class InterceptSolver {
 public:
  InterceptSolver(const Grouping& grouping, const Family& family, const GlmOutcome& outcome,
                  ProfiledRows& rows)
      : grouping_(grouping), family_(family), outcome_(outcome), rows_(rows) {}

  // Their log-likelihood, or NaN.
  double solve(Span groups, const InterceptStart& start) {
    for (Index group = groups.first; group < groups.end(); ++group) {
      const Span own = grouping_[group];
      auto eta = slice(rows_.eta, own);
      eta += (slice(start.share, own) * (slice(start.eta, own) - eta)).sum();
    }
    searches_.assign(groups.count, {});
    for (int step = 0; step < kMostInterceptSteps; ++step) {
      const double loglik = evaluate(grouping_.rows_of(groups));
      if (std::isnan(loglik) || !move(groups)) return loglik;
    }
    return NAN;
  }

 private:
  double evaluate(Span span) {
    double loglik = 0;
    for_each_tile(span, [&](Span tile) {
      const TileArray eta = slice(rows_.eta, tile), weight = outcome_.weights(tile);
      const RowTerms terms = family_.terms(eta, outcome_.values(tile));
      const TileArray log_slope =
          terms.slope / terms.weight.max(std::numeric_limits<double>::min());
      // Only rounding takes it past 1, far in a tail. The search would then stop at once.
      const TileArray kappa = (log_slope - family_.link_shape(eta).bend).max(-1).min(1);
      loglik += (weight * terms.loglik).sum();
      slice(rows_.kappa, tile) = kappa;
      slice(rows_.score, tile) = weight * terms.score;
      slice(rows_.weight, tile) = (weight * terms.weight).max(kLeastWeight);
      slice(rows_.slope, tile) = weight * terms.slope;
      slice(rows_.observed, tile) =
          (weight * (terms.weight - kappa * terms.score)).max(kLeastWeight);
    });
    return loglik;
  }

  // Returns whether any intercept moved.
  bool move(Span groups) {
    bool has_moved = false;
    for (Index k = 0; k < groups.count; ++k) {
      if (searches_[k].is_done()) continue;
      const Span own = grouping_[groups.first + k];
      slice(rows_.eta, own) +=
          searches_[k].next_move(slice(rows_.score, own).sum(), slice(rows_.observed, own).sum());
      has_moved = has_moved || !searches_[k].is_done();
    }
    return has_moved;
  }

  const Grouping& grouping_;
  const Family& family_;
  const GlmOutcome& outcome_;
  ProfiledRows& rows_;
  std::vector<InterceptSearch> searches_;
};

}  // namespace

Vector shares_in_groups(const Grouping& grouping, Vector weight) {
  for (Index group = 0; group < grouping.count(); ++group) {
    slice(weight, grouping[group]) /= slice(weight, grouping[group]).sum();
  }
  return weight;
}

std::shared_ptr<const InterceptStart> ProfiledRows::as_start(const Grouping& grouping) const {
  return std::make_shared<InterceptStart>(
      InterceptStart{eta, shares_in_groups(grouping, observed)});
}

void ProfiledRows::follow_intercepts(const Grouping& grouping, Vector& derivatives) const {
  for (Index group = 0; group < grouping.count(); ++group) {
    const Span own = grouping[group];
    const double pull = slice(derivatives, own).sum() / slice(observed, own).sum();
    slice(derivatives, own) -= pull * slice(observed, own);
  }
}

std::optional<ProfiledRows> add_intercepts(const Factors& factors, const Family& family,
                                           const GlmOutcome& outcome, const InterceptStart& start,
                                           Vector eta) {
  const Grouping& grouping = factors.grouping();
  const auto values = [&] { return allocate<Vector>(grouping.rows()); };
  ProfiledRows rows{std::move(eta), values(), values(), values(), values(), values(), 0};
  const auto solve_run = [&](Index r, int) {
    InterceptSolver solver(grouping, family, outcome, rows);
    const Span run = factors.runs()[r];
    double loglik = 0;
    for (Span some{run.first, 1}; some.end() <= run.end(); some = {some.end(), 1}) {
      while (some.end() < run.end() &&
             grouping.rows_of({some.first, some.count + 1}).count <= kTileRows) {
        ++some.count;
      }
      loglik += solver.solve(some, start);
    }
    checkpoint();
    return loglik;
  };
  rows.loglik =
      parallel_sum(factors.runs().size(), kTimeForARowsIntercept * grouping.rows(), solve_run);
  return std::isfinite(rows.loglik) ? std::optional(std::move(rows)) : std::nullopt;
}

}  // namespace steadfit

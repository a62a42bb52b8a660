#include "inference/product_limit.hpp"

namespace steadfit {
namespace {

// 0 where a group has left.
double ratio_or_zero(double top, double bottom) { return bottom > 0 ? top / bottom : 0; }

double total_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

// One group's estimates, as time passes.
struct ProductLimit {
  double before = 1, free = 1, rise = 0;
  double incidence = 0, competed = 0;  // the chances of having had each kind of event

  void advance(const Counts& counts, Index group) {
    const double events = counts.events[group], competing = counts.competing[group];
    before = free;
    rise = 0;
    if (events + competing == 0) return;
    const double each = before / counts.at_risk[group];
    free = before * (1 - (events + competing) / counts.at_risk[group]);
    incidence += rise = each * events;
    competed += each * competing;
  }
};

std::vector<CurveStep> curve_of(const BlockedFollowUp& rows, Index block) {
  std::vector<CurveStep> steps = reserved<CurveStep>(rows.size_of(block) + 1);
  steps.push_back({-1, 0, 0, 0, 1, 1, 0, 1, 0, 0, 0, 0});
  ProductLimit curve;
  double constant = 0, linear = 0, quadratic = 0;  // the variance, as a polynomial in the incidence
  const auto visit = [&](int time, const Counts& counts) {
    curve.advance(counts, 0);
    const double events = counts.events[0], failures = events + counts.competing[0];
    const double at_risk = std::max(counts.at_risk[0], 1.0), incidence = curve.incidence;
    const double cross = curve.rise / at_risk, own = curve.before * cross * (1 - events / at_risk);
    const double later = failures / (at_risk * std::max(at_risk - failures, 1.0));
    constant += own + (2 * cross + later * incidence) * incidence;
    linear += cross + later * incidence;
    quadratic += later;
    double spared = steps.back().spared, se = steps.back().se;
    if (events > 0) {
      const double variance = constant + (quadratic * incidence - 2 * linear) * incidence;
      spared = curve.free + curve.competed;
      se = spared > 0 ? std::sqrt(std::max(variance, 0.0)) : 0;
    }
    steps.push_back({double(time), counts.at_risk[0], events, steps.back().events_so_far + events,
                     curve.before, curve.free, curve.rise, spared, se, own, cross, later});
  };
  rows.pass(block, 1, [](int) { return 0; }, visit);
  return steps;
}

void add_log_rank(const Counts& counts, GroupScores& sums) {
  const double events = total_of(counts.events);
  if (events == 0) return;
  const double at_risk = total_of(counts.at_risk), each = 1 / at_risk;
  const double spread = events * (at_risk - events) / std::max(at_risk - 1, 1.0);  // hypergeometric
  for (Index g = 0; g < sums.score.size(); ++g) {
    const double share = counts.at_risk[g] * each;
    sums.score[g] += counts.events[g] - events * share;
    for (Index h = g; h < sums.score.size(); ++h) {
      sums.variance(h, g) += spread * share * ((h == g) - counts.at_risk[h] * each);
    }
  }
}

// Gray's quantities in one stratum, as time passes.
class GrayStratum {
 public:
  explicit GrayStratum(Index groups)
      : groups_(groups),
        curves_(groups),
        uncensored_(groups),
        spared_(groups),
        effect_(groups),
        passed_(Matrix::Zero(groups, groups)) {}

  // Returns whether there was an event of either kind.
  bool advance(const Counts& counts) {
    events_ = total_of(counts.events);
    if (events_ + total_of(counts.competing) == 0) return false;
    for (Index g = 0; g < groups_; ++g) {
      uncensored_[g] = ratio_or_zero(counts.at_risk[g], curves_[g].free);
      spared_[g] = uncensored_[g] * (1 - curves_[g].incidence);
      curves_[g].advance(counts, g);
    }
    all_uncensored_ = total_of(uncensored_);
    pooled_rise_ = events_ / all_uncensored_;
    const double hazard = ratio_or_zero(pooled_rise_, pooled_spared_);
    pooled_spared_ -= pooled_rise_;
    for (Index r = 0; hazard > 0 && r < groups_; ++r) {
      for (Index g = 0; g < groups_; ++g) passed_(g, r) += direct(g, r) * hazard;
    }
    return true;
  }

  // `finished` has been advanced to the end of the same stratum.
  void add_terms(const Counts& counts, const GrayStratum& finished, GroupScores& sums) {
    const double hazard = events_ / total_of(spared_);
    for (Index r = 0; r < groups_; ++r) {
      sums.score[r] += counts.events[r] - hazard * spared_[r];
      const double odds = ratio_or_zero(pooled_spared_, curves_[r].free);
      const auto later = [&](Index g) { return finished.passed_(g, r) - passed_(g, r); };
      if (events_ > 0) {
        const double tied = ratio_or_zero(events_ - 1, all_uncensored_ * curves_[r].before - 1);
        for (Index g = 0; g < groups_; ++g) effect_[g] = direct(g, r) + (1 - odds) * later(g);
        add_effect((1 - tied) * ratio_or_zero(pooled_rise_, uncensored_[r]), sums);
      }
      if (const double competing = counts.competing[r]; competing > 0) {
        const double tied = ratio_or_zero(competing - 1, counts.at_risk[r] - 1);
        for (Index g = 0; g < groups_; ++g) effect_[g] = odds * later(g);
        add_effect((1 - tied) * ratio_or_zero(competing, square(uncensored_[r])), sums);
      }
    }
  }

 private:
  // The effect on group g's score, at this time, of a rise in group r's incidence.
  double direct(Index g, Index r) const {
    return uncensored_[r] * ((g == r) - uncensored_[g] / all_uncensored_);
  }

  void add_effect(double weight, GroupScores& sums) const {
    for (Index g = 0; g < groups_; ++g) {
      const double scaled = weight * effect_[g];
      for (Index h = g; h < groups_; ++h) sums.variance(h, g) += scaled * effect_[h];
    }
  }

  Index groups_;
  std::vector<ProductLimit> curves_;
  std::vector<double> uncensored_, spared_;  // his h and R
  std::vector<double> effect_;               // of one event on the scores
  Matrix passed_;                            // the sum so far of direct() times the pooled hazard
  double events_ = 0, all_uncensored_ = 0;
  double pooled_rise_ = 0, pooled_spared_ = 1;  // of the curve that the groups share under the null
};

}  // namespace

std::vector<std::vector<CurveStep>> product_limits(const FollowUp& rows, const Indices& group) {
  const BlockedFollowUp groups(rows, group);
  std::vector<std::vector<CurveStep>> curves;
  for (Index g = 0; g < groups.blocks(); ++g) curves.push_back(curve_of(groups, g));
  return curves;
}

GroupScores compare_curves(const FollowUp& rows, const Indices& group, const Indices& stratum) {
  const Index groups = group.maxCoeff() + 1;
  const BlockedFollowUp strata(rows, stratum);
  GroupScores sums{Vector::Zero(groups), Matrix::Zero(groups, groups)};
  for (Index s = 0; s < strata.blocks(); ++s) {
    const auto pass = [&](const auto& visit) {
      const auto group_of = [&](int row) { return group[row]; };
      strata.pass(s, groups, group_of, [&](int, const Counts& counts) { visit(counts); });
    };
    if (!rows.competing.size()) {
      pass([&](const Counts& counts) { add_log_rank(counts, sums); });
      continue;
    }
    GrayStratum finished(groups), current(groups);
    pass([&](const Counts& counts) { finished.advance(counts); });
    pass([&](const Counts& counts) {
      if (current.advance(counts)) current.add_terms(counts, finished, sums);
    });
  }
  sums.variance = sums.variance.selfadjointView<Eigen::Lower>();
  return sums;
}

}  // namespace steadfit

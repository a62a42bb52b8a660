#include "inference/scan.hpp"

#include "models/row_order.hpp"
#include "solve/conditioning.hpp"
#include "solve/profile.hpp"
#include "solve/search.hpp"

namespace steadfit {
namespace {

// On fewer rows the exact solver is about as fast as the Taylor model.
constexpr Index kFewestTaylorRows = 1000;
// Findings with a larger χ², which is p < 0.001, are worth the exact solver's digits.
constexpr double kLargestTaylorRatio = 10.8;
// A second maximum this far below the base fit's cannot overtake it.
constexpr double kRivalDepth = 8;
constexpr Tolerance kScanEstimate{1e-11};
// The last step's gain is predicted, so this leaves far less error in a likelihood ratio.
constexpr Tolerance kScanNull{1e-7};

// Whether the penalty bends too little to make a second maximum, so that the start is moot.
bool is_certain(Information kind, const Point& point) {
  return point.has_mild_penalty() && !may_hide_maxima(kind, point);
}

bool has_rival_maximum(const Solution& solution) {
  const auto is_close = [&](const LevelPeak& peak) { return peak.gain > -kRivalDepth; };
  return std::any_of(solution.level_peaks.begin(), solution.level_peaks.end(), is_close) ||
         (!solution.lesser_maxima.empty() &&
          solution.lesser_maxima[0].value > solution.point.value - kRivalDepth);
}

// The base model with one more column, on the rows where that is not missing.
struct Extended {
  ModelPtr model;  // null if it cannot be built
  Vector copies;   // in the user's order of its rows
  RowUnits units;  // likewise
};

Extended extend(const Model& base, const Vector& column, const ScanOptions& options) {
  const auto with_column = [&](const Vector& values) {
    return base.with_design(base.design().with_column_added(values));
  };
  if (!std::isnan(column.sum())) return {with_column(column), options.copies, options.units};

  Indices complete((column.array() == column.array()).count());
  if (!options.may_drop_rows || complete.size() == 0) return {};
  for (int row = 0, found = 0; found < complete.size(); ++row) {
    if (!std::isnan(column[row])) complete[found++] = row;
  }
  // Until its row goes, a missing value stands in as one that cannot mislead the centring.
  const Vector filled = column.array().isNaN().select(column[complete[0]], column);
  const auto kept = [&](const Vector& values) -> Vector {
    return optional_rows(in_design_order(base, values), complete);
  };
  const RowUnits& units = options.units;
  return {with_column(filled)->with_rows(complete),
          kept(options.copies),
          {units.kind, kept(units.copies), kept(units.weights)}};
}

// Gives the last coefficient its sandwich error and evidence, or returns false if that needs care.
// The root is upper triangular, so only the corner of the meat counts.
bool apply_sandwich(const Solution& solution, const std::string& kind, const Extended& rows,
                    Finding& finding) {
  constexpr double kNearlyEmpty = 1e-6;
  const auto shares = as_model(solution.problem)->shares(solution.point.theta, solution.point.root);
  const Index last = solution.point.theta.size() - 1;
  double corner = 1;
  if (!kind.empty()) {
    const Meat meat = row_meat(*shares, kind, rows.copies, solution.penalty);
    corner = meat.value(last, last);
    if (!(meat.blind.empty() && corner > kNearlyEmpty * meat.value.trace())) return false;
  }
  const RowMatrix contrast = Vector::Unit(last + 1, last).transpose();
  finding.se *= std::sqrt(corner);
  if (rows.units.kind.empty()) return true;
  finding.evidence =
      row_evidence(*shares, rows.units, contrast, {solution.penalty, corner}).each[0];
  return true;
}

Vector appended(const Vector& values, double last) {
  return (Vector(values.size() + 1) << values, last).finished();
}

// The ratio from a start near the null maximum. It is NaN if that does not lead to one.
double nearby_likelihood_ratio(const Solution& solution, const Vector& start,
                               const Constraint& no_effect) {
  Penalized objective(*solution.problem, solution.penalty);
  const Vector theta = solution.problem->coordinates().from_user() * start;
  const Maximum null = maximize(objective, objective.at(theta), no_effect, kScanNull);
  const double ratio = 2 * (solution.point.value - null.value());
  return null.converged() && ratio > -1e-6 ? std::max(0.0, ratio) : Finding::kUnknown;
}

}  // namespace

Scanner::Scanner(ModelPtr base, Index rows, ScanOptions options)
    : base_(std::move(base)),
      options_(std::move(options)),
      rows_(rows, base_ ? base_->order() : Indices(), options_.copies, options_.events,
            options_.absorbs_constants) {
  if (!base_) return;
  if (options_.coefficients.size() == 0) {
    trusted_variance_ = 0;
    return;
  }
  const Solution solution = fit(base_, {options_.penalty, options_.coefficients, true});
  if (!solution.converged()) return;
  const Information kind = base_->information_kind();
  const bool is_large = rows >= kFewestTaylorRows;
  const bool is_trusted =
      options_.penalty == 0 || is_certain(kind, solution.point) ||
      (is_large && kind == Information::kObserved && !has_rival_maximum(solution));
  if (!is_trusted) return;
  trusted_variance_ = solution.point.predictor_variance;
  if (is_large) fitter_ = TaylorFitter::around(solution);
  if (fitter_ && needs_shares() && !options_.copies.size()) {
    sandwich_ = TaylorSandwich::around(*fitter_, options_.sandwich, options_.units);
  }
}

std::vector<Finding> Scanner::scan(const std::vector<CandidateColumn>& columns,
                                   const Vector& cutoffs) const {
  const Index count = columns.size();
  const double each = base_ ? (fitter_ ? 0.5 : 8) * base_->pass_time() + 1e4 : double(rows());
  std::vector<Finding> findings(count);
  // Candidates that are read together share a pass over the rows, but each thread needs several
  // turns.
  constexpr Index kFewestTogether = 4, kMostTogether = 16, kFewestTurns = 4;
  const Index in_a_turn = count / (kFewestTurns * worker_count(count, count * each));
  Index together = fitter_ ? kFewestTogether : 1;
  while (fitter_ && 2 * together <= std::min(in_a_turn, kMostTogether)) together *= 2;
  parallel_for(divide_up(count, together), count * each, [&](Index turn, int) {
    const auto cutoff = [&](Index j) { return cutoffs.size() ? cutoffs[j] : 0; };
    std::vector<Candidate> read;
    std::vector<Candidate*> ordinary;
    read.reserve(together);
    const Index first = turn * together;
    for (Index j = first; j < std::min(count, first + together); ++j) {
      checkpoint();
      findings[j].tally = read.emplace_back(rows_, columns[j]).tally();
      if (is_ordinary(read.back(), cutoff(j))) ordinary.push_back(&read.back());
    }
    const auto sums = fitter_ ? fitter_->sums_of(ordinary) : std::vector<ColumnSums>(together);
    for (std::size_t k = 0; k < ordinary.size(); ++k) {
      const Index j = first + (ordinary[k] - read.data());
      Candidate candidate = std::move(*ordinary[k]);  // so that its memory goes with it
      findings[j] = examine(candidate, sums[k], cutoff(j));
    }
  });
  return findings;
}

bool Scanner::is_ordinary(const Candidate& candidate, double cutoff) const {
  const Tally& tally = candidate.tally();
  const double extent = candidate.extent(), largest = options_.largest_extent / 2;
  return base_ && !std::isnan(cutoff) && extent >= 1 / largest && extent <= largest &&
         tally.unusual >= options_.fewest_unusual &&
         tally.observations > options_.coefficients.size() + 1 &&
         (options_.may_drop_rows || candidate.missing().empty());
}

Finding Scanner::examine(Candidate& candidate, const ColumnSums& sums, double cutoff) const {
  const Tally& tally = candidate.tally();
  Finding finding{tally};
  const std::optional<Approximation> guess =
      fitter_ ? fitter_->fit(candidate, sums, cutoff) : std::nullopt;
  if (fitter_ && options_.penalty == 0 && !(guess && guess->error <= kLargestScanError)) {
    for (const double side : {-1.0, 1.0}) {
      finding.is_separated |= fitter_->diverges(candidate, side, false).value_or(false);
    }
    if (finding.is_separated) return finding;
  }
  std::optional<Finding> found = guess ? approximately(candidate, *guess, cutoff) : std::nullopt;
  if (!found) found = exactly(candidate, guess, cutoff);
  if (!found) return finding;

  // A coefficient that only the penalty holds has a variance of about 2 over its column's range.
  constexpr double kLeastDiverging = 0.5;
  if (options_.penalty == 0 ||
      found->model_variance * square(tally.highest - tally.lowest) < kLeastDiverging) {
    found->opposes_data = false;
  } else if (guess && guess->error < kLargestGuideError) {
    const double side = found->estimate > 0 ? -1 : 1;
    found->opposes_data = fitter_->diverges(candidate, side, options_.base_is_separated);
  }
  return *found;
}

std::optional<Finding> Scanner::approximately(Candidate& candidate, const Approximation& fit,
                                              double cutoff) const {
  const bool is_exact = base_->information_kind() == Information::kQuadratic;
  if (fit.error > kLargestScanError || (!is_exact && fit.ratio > kLargestTaylorRatio)) return {};
  if (cutoff > 0 && std::isnan(fit.lower + fit.upper)) return {};
  Finding finding{candidate.tally(), fit.estimate(), fit.se(), square(fit.se())};
  finding.lower = fit.lower;
  finding.upper = fit.upper;
  finding.ratio = fit.ratio;
  finding.loglik = fit.loglik;
  finding.route = Route::kTaylorModel;
  if (needs_shares()) {
    const auto sandwich = sandwich_ ? sandwich_->of(candidate, fit) : std::nullopt;
    if (!sandwich) return {};
    finding.evidence = sandwich->evidence;
    if (!options_.sandwich.empty()) {
      // The limits on the error and on χ² hold for the sandwich's standard errors too.
      const double variance = sandwich->variance;
      const bool is_finer = square(fit.error) > square(kLargestScanError) * variance ||
                            (!is_exact && fit.ratio > kLargestTaylorRatio * variance);
      if (is_finer) return {};
      finding.se *= std::sqrt(variance);
    }
  }
  add_progress(1 + options_.likelihood_ratio + 2 * (cutoff > 0));
  return finding;
}

// The maximum near a start, unless the single fit's search might find a higher one.
std::optional<Solution> Scanner::from_nearby(const ModelPtr& model, const Vector& start,
                                             double extent, bool has_one_peak,
                                             bool wants_limits) const {
  constexpr double kVarianceGrowth = 1.5;
  Penalized objective(*model, options_.penalty);
  Point point = objective.at(model->coordinates().from_user() * start);
  if (!is_well_conditioned(model->coordinates(), point)) return std::nullopt;
  const Vector origin = point.theta;
  const Maximum maximum = maximize(objective, std::move(point), {}, kScanEstimate);
  if (!maximum.converged()) return std::nullopt;
  const Solution solution{
      model, options_.penalty, maximum.stop, maximum.iterations, maximum.after_step(), {}};
  const Point& top = solution.point;
  if (is_certain(model->information_kind(), top)) return solution;
  // Limits start from every maximum that the single fit's search finds.
  if (wants_limits || !fitter_) return std::nullopt;

  const Vector move = top.theta - origin;
  if (has_one_peak && move.dot(top.information * move) < square(kLargestGuideError))
    return solution;
  const Index last = start.size() - 1;
  const double own_variance = square(extent * top.root(last, last));
  const bool adds_no_doubt =
      own_variance < tuning::kMildVariance &&
      top.predictor_variance < kVarianceGrowth * (*trusted_variance_ + own_variance);
  return adds_no_doubt ? std::optional(solution) : std::nullopt;
}

std::optional<Finding> Scanner::exactly(const Candidate& candidate,
                                        const std::optional<Approximation>& guess,
                                        double cutoff) const {
  // In hard data even a column's centre can decide which maximum a search finds, and only the
  // single fit centres on the rows that remain.
  if (!trusted_variance_ && options_.penalty > 0 && !candidate.missing().empty())
    return std::nullopt;
  const Extended extended = extend(*base_, candidate.with_gaps(), options_);
  const ModelPtr& model = extended.model;
  if (!model) return std::nullopt;
  const Index size = model->design().cols(), last = size - 1;

  Vector start = appended(options_.coefficients, 0), null_start = start;
  const bool is_guided = guess && guess->error < kLargestGuideError;
  if (is_guided) {
    start =
        appended(fitter_->base_coefficients(guess->theta, candidate.usual()), guess->estimate());
    null_start = appended(fitter_->base_coefficients(guess->null_theta, 0), 0);
  }
  std::optional<Solution> nearby;
  Solution solution;
  try {
    if (options_.penalty == 0) {
      solution = fit(model, {0, start});
    } else {
      // Without a Taylor model only a mild maximum is accepted, and levels are best left to fit().
      if (trusted_variance_ && (fitter_ || !model->coordinates().are_sparse()))
        nearby = from_nearby(model, start, candidate.extent(), is_guided, cutoff > 0);
      solution = nearby ? *nearby : fit(model, {});
    }
  } catch (const DependentColumns&) {
    return std::nullopt;
  }
  if (!solution.converged()) return std::nullopt;
  // Both of the covariance root's factors are upper triangular.
  const double se = std::abs(solution.problem->coordinates().to_user()(last, last) *
                             solution.point.root(last, last));
  Finding finding{candidate.tally(), solution.coefficients()[last], se, square(se)};
  finding.loglik = solution.point.loglik;
  finding.route = nearby || options_.penalty == 0 ? Route::kWarmFit : Route::kColdFit;

  if (needs_shares() && !apply_sandwich(solution, options_.sandwich, extended, finding)) {
    return std::nullopt;
  }
  const Matrix contrast = Vector::Unit(size, last);
  if (options_.likelihood_ratio) {
    const Constraint no_effect{contrast, Vector::Zero(1)};
    if (nearby) finding.ratio = nearby_likelihood_ratio(solution, null_start, no_effect);
    if (std::isnan(finding.ratio)) {
      finding.ratio = likelihood_ratios(solution, {no_effect})[0];
    } else {
      add_progress(1);
    }
    if (std::isnan(finding.ratio)) return std::nullopt;
  }
  if (cutoff > 0) {
    const RowMatrix limits = profile_limits(solution, contrast, Vector::Constant(1, cutoff));
    if (limits.hasNaN()) return std::nullopt;
    finding.lower = limits(0, 0);
    finding.upper = limits(0, 1);
  }
  add_progress(1);
  return finding;
}

}  // namespace steadfit

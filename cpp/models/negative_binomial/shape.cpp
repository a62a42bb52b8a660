#include "models/negative_binomial/shape.hpp"

#include "base/functions.hpp"
#include "models/negative_binomial/family.hpp"

namespace steadfit {
namespace {

// Below this t the closed forms cancel, and six terms of their series are exact to 1e-12.
constexpr double kSeriesBelow = 0.01;

// (t − log(1 + t)) / t²
template <class Values>
Values log_remainder_series(const Values& t) {
  return 1. / 2 - t * (1. / 3 - t * (1. / 4 - t * (1. / 5 - t * (1. / 6 - t / 7))));
}

double log_remainder(double t) {
  return t < kSeriesBelow ? log_remainder_series(t) : (t - std::log1p(t)) / t / t;
}

// The derivative in α of the log-likelihood at given means:
//     Σ_{j<y} j / (1 + αj)  +  μ (μ − y) / (1 + αμ)  −  (αμ − log(1 + αμ)) / α².
// At α = 0 it is ((y − μ)² − y) / 2.
class ShapeScore {
 public:
  // Of so many first rows.
  ShapeScore(const GlmOutcome& counts, Index rows)
      : outcome_(counts), chunks_(rows, 0), mean_(allocate<Vector>(rows)) {
    for (Index i = 0; i < rows; ++i) {
      const double y = outcome_.y[i], weight = outcome_.weight.size() ? outcome_.weight[i] : 1;
      at_least_[Index(std::min(y, double(kSummed)))] += weight;
      if (y > kSummed) large_.emplace_back(y, weight);
    }
    for (Index j = kSummed; j > 0; --j) at_least_[j - 1] += at_least_[j];
  }

  // From predictors(tile), which may take this long in all.
  template <class Predictors>
  void set_means(double nanoseconds, const Predictors& predictors) {
    parallel_tiles(chunks_, nanoseconds, [&](Span tile) {
      constexpr double kLargestLogMean = 300;  // so that μ² is finite
      slice(mean_, tile) = exp_of(predictors(tile), -kInfinity, kLargestLogMean);
    });
  }
  const Vector& means() const { return mean_; }

  double operator()(double alpha) const {
    const auto sum_chunk = [&](Index c, int) {
      double sum = 0;
      for_each_tile(chunks_[c], [&](Span tile) {
        const TileArray mean = slice(mean_, tile), t = alpha * mean, y = outcome_.values(tile);
        const TileArray shrunk = mean / (1 + t);
        const TileArray series =
            shrunk * (mean - y) -
            mean.square() * log_remainder_series<TileArray>(t.min(kSeriesBelow));
        const TileArray closed =
            (log_of(1 + t) - alpha * shrunk) * (1 / square(alpha)) - shrunk * y;
        sum += (outcome_.weights(tile) * where_positive(t - kSeriesBelow, closed, series)).sum();
      });
      return sum;
    };
    double score = parallel_sum(chunks_.size(), linear_pass_time(mean_.size(), 0), sum_chunk);
    for (Index j = 1; j < kSummed; ++j) score += at_least_[j + 1] * j / (1 + alpha * j);
    const double below = antidifference(kSummed, alpha);
    for (const auto& [y, weight] : large_) score += weight * (antidifference(y, alpha) - below);
    return score;
  }

  bool has_events() const { return at_least_[1] > 0; }

 private:
  static constexpr Index kSummed = 256;  // terms j that are added one by one

  // Euler and Maclaurin's sum of j / (1 + αj) below y, up to a constant.
  static double antidifference(double y, double alpha) {
    const double shrink = 1 / (1 + alpha * y);
    return y * y * log_remainder(alpha * y) - y * shrink / 2 + square(shrink) / 12;
  }

  const GlmOutcome& outcome_;
  const Chunks chunks_;
  Vector mean_;
  Vector at_least_ = Vector::Zero(kSummed + 1);   // the weight of the counts of j or more
  std::vector<std::pair<double, double>> large_;  // counts past those, with their weights
};

// The two forms of the model. Each gives the score at the means of the fit that it last followed,
// and the model at another α.

class PlainShape : public ShapeScore {
 public:
  explicit PlainShape(const Glm& counts)
      : ShapeScore(counts.outcome(), counts.rows()), counts_(counts) {}

  void follow(const Problem& fitted, const Vector& theta) {
    const auto& model = static_cast<const Glm&>(fitted);
    const Vector padded_theta = padded(theta);
    set_means(linear_pass_time(model.rows(), model.design().width()),
              [&](Span tile) { return model.predictors(tile, padded_theta); });
    design_ = model.design().shared_from_this();
  }

  ProblemPtr model_at(double alpha) const {
    return std::make_shared<NegativeBinomialModel>(design_, counts_.outcome(), alpha);
  }

 private:
  const Glm& counts_;
  DesignPtr design_;
};

class ShapeWithinGroups : public ShapeScore {
 public:
  explicit ShapeWithinGroups(const Profiled& counts)
      : ShapeScore(*counts.absorbed_rows().outcome, counts.grouping().rows()),
        grouping_(counts.grouping()),
        weight_(counts.absorbed_rows().projection->weight()),
        prior_(counts.absorbed_rows().group_weights()) {}

  void follow(const Problem& fitted, const Vector& theta) {
    const auto& model = static_cast<const Profiled&>(fitted);
    const ProfiledRows rows = model.converged_profile(theta);
    set_means(0, [&](Span tile) -> TileArray { return slice(rows.eta, tile); });
    model_ = model.holding({model.held().family, rows.as_start(grouping_), nullptr});
  }

  ProblemPtr model_at(double alpha) const {
    return model_->holding({counts_family(alpha), model_->held().start, nullptr});
  }

  // Each group adds the derivative of −½ log Σ W, where W = μ / (1 + αμ) and dW/dα = −W².
  double operator()(double alpha) const {
    const Vector working = means().array() / (1 + alpha * means().array());
    double adjustment = 0;
    for (Index group = 0; group < grouping_.count(); ++group) {
      const auto own = slice(working, grouping_[group]);
      const auto weight = slice(weight_, grouping_[group]);
      adjustment += prior_[group] * (weight * own.square()).sum() / (weight * own).sum();
    }
    return ShapeScore::operator()(alpha) + adjustment / 2;
  }

 private:
  const Grouping& grouping_;
  const Vector& weight_;
  const Vector prior_;
  std::shared_ptr<const Profiled> model_;
};

// Where a function of α ≥ 0 falls through 0, or 0 if it is not positive there. Secant steps are
// kept inside what is known of the root.
class FallingRoot {
 public:
  // The next α to try. `guess` is taken until there is a secant, and lies towards the root.
  double next(double alpha, double value, double guess) {
    (value > 0 ? low_ : high_) = alpha;
    const double secant = alpha - value * (alpha - last_alpha_) / (value - last_value_);
    const bool is_slow =
        std::abs(value) > std::abs(last_value_) / 2 && low_ >= 0 && high_ < kInfinity;
    last_alpha_ = alpha;
    last_value_ = value;
    for (const double trial : {std::min(secant, tuning::kShapeGrowth * alpha), guess}) {
      if (!is_slow && is_inside(std::max(trial, 0.0))) return std::max(trial, 0.0);
    }
    return high_ < kInfinity ? (std::max(low_, 0.0) + high_) / 2 : tuning::kShapeGrowth * alpha;
  }

  bool is_narrower_than(double share) const { return high_ - low_ <= share * low_; }

 private:
  bool is_inside(double alpha) const { return alpha > low_ && alpha < high_; }

  double low_ = -1, high_ = kInfinity;
  double last_alpha_ = NAN, last_value_ = NAN;
};

// The α of highest likelihood at the score's means, from a start.
template <class Shape>
double best_alpha(const Shape& score, double alpha, double tolerance) {
  if (!score.has_events()) return 0;
  FallingRoot root;
  for (int step = 0; step < tuning::kMostShapeSteps; ++step) {
    const double value = score(alpha);
    if (value == 0 || (alpha == 0 && value < 0)) break;
    const double factor = step == 0 ? tuning::kShapeProbe : tuning::kShapeGrowth;
    const double guess = alpha == 0 ? 1 : value > 0 ? alpha * factor : alpha / factor;
    // The score falls about as 1/α², so this has the same root and is nearer to a line.
    const double next = root.next(alpha, value * square(1 + alpha), guess);
    if (std::abs(next - alpha) <= tolerance * alpha) return next;
    alpha = next < tuning::kLeastAlpha ? 0 : next;
  }
  return alpha;
}

// It starts from the dispersion that is left with no effects. From the Poisson fit, one large count
// that a coefficient follows could hide the overdispersion of the others.
template <class Shape>
Solution alternate(Shape score, const Problem& counts, FitOptions options) {
  score.follow(counts, counts.start());
  double alpha = best_alpha(score, 1, tuning::kFirstShapeTolerance);
  FallingRoot root;
  for (int round = 1, iterations = 0;; ++round) {
    Solution solution = fit(score.model_at(alpha), options);
    solution.iterations = iterations += solution.iterations;
    if (!solution.converged()) return solution;
    score.follow(*solution.problem, solution.point.theta);
    const double best = best_alpha(score, alpha, tuning::kShapeTolerance);
    if (std::abs(best - alpha) <= tuning::kShapeTolerance * alpha) return solution;
    const double next = root.next(alpha, best - alpha, best);
    if (root.is_narrower_than(tuning::kShapeTolerance)) return solution;
    if (round == tuning::kMostShapeSteps) {
      solution.stop = Stop::kIterationLimit;
      return solution;
    }
    alpha = next;
    options.init = solution.coefficients();
  }
}

}  // namespace

NegativeBinomialModel::NegativeBinomialModel(DesignPtr design, GlmOutcome outcome, double alpha)
    : Glm(std::move(design), with_alpha(std::move(outcome), alpha)) {}

double NegativeBinomialModel::alpha() const { return alpha_of(*outcome().family); }

ModelPtr NegativeBinomialModel::with_design(DesignPtr design) const {
  return std::make_shared<NegativeBinomialModel>(std::move(design), outcome(), alpha());
}

ModelPtr NegativeBinomialModel::with_rows(const Indices& rows) const {
  return std::make_shared<NegativeBinomialModel>(design().with_rows(rows), *outcome().of_rows(rows),
                                                 alpha());
}

Solution fit_with_shape(const Glm& counts, FitOptions options) {
  return alternate(PlainShape(counts), counts, std::move(options));
}

Solution fit_with_shape(const Profiled& counts, FitOptions options) {
  return alternate(ShapeWithinGroups(counts), counts, std::move(options));
}

}  // namespace steadfit

#include "inference/subsets_bound.hpp"

#include <algorithm>
#include <optional>

#include "solve/conditioning.hpp"
#include "solve/newton.hpp"

namespace steadfit {
namespace {

double largest_standard_error(const Design& design, const Matrix& root) {
  const QuadraticForm variances(root);
  double variance = 0;
  for_each_tile({0, design.rows()}, [&](Span tile) {
    variance = std::max(variance, variances(design.tile(tile)).maxCoeff());
  });
  return std::sqrt(variance);
}

// An ascent of the log-likelihood, in stages that can follow a diverging estimate far out.
class Ascent {
 public:
  Ascent(ModelPtr model, const Vector& start) {
    constexpr double kFarOut = 1e6;
    begin(std::move(model), start);
    if (variance_inflation(point()) > tuning::kHarmlessInflation) {
      if (ModelPtr whitened = as_model(conditioned(model_)); whitened != model_)
        begin(whitened, start);
    }
    const bool quadratic = model_->information_kind() == Information::kQuadratic;
    if (!point().valid() || (!quadratic && point().predictor_variance > kFarOut)) {
      Point neutral = objective_->at(model_->start());
      if (neutral.valid()) maximum_.point = std::move(neutral);
    }
  }

  const Model& model() const { return *model_; }
  const Point& point() const { return maximum_.point; }

  void rise_to(double decrement) {
    maximum_ = maximize(*objective_, std::move(maximum_.point), {}, {decrement});
  }

  // While an estimate diverges Newton's steps are all alike, so many can be taken at once. The
  // information then becomes nearly singular, and keeps its digits only on whitened columns.
  void extrapolate() {
    constexpr double kSteps = 9;
    if (variance_inflation(point()) > tuning::kHarmlessInflation) whiten_here();
    Point further = objective_->at(point().theta + kSteps * maximum_.step);
    if (further.value > point().value) maximum_.point = std::move(further);
  }

 private:
  void switch_to(ModelPtr model) {
    objective_.emplace(*model, 0);
    model_ = std::move(model);
  }

  void begin(ModelPtr model, const Vector& start) {
    switch_to(std::move(model));
    maximum_.point = objective_->at(model_->design().inverse_transform() * start);
  }

  void whiten_here() {
    const Matrix factor = upper_inverse(point().root);
    switch_to(model_->with_design(model_->design().whitened(factor)));
    maximum_.step = factor * maximum_.step;
    maximum_.point = objective_->at(factor * point().theta);
  }

  ModelPtr model_;
  std::optional<Penalized> objective_;
  Maximum maximum_;
};

}  // namespace

double predictor_span(const Design& design) {
  constexpr double kTypicalSpan = 1e6;
  constexpr Index kSampledRows = 1024, kFewestSizes = 64;  // a rough median is enough
  const auto columns = design.centred().matrix();
  double outlying = 1;
  std::vector<double> sizes;
  for (Index j = 0; j < design.cols(); ++j) {
    checkpoint();
    for (const Index step : {divide_up(design.rows(), kSampledRows), Index{1}}) {
      sizes.clear();
      for (Index i = 0; i < design.rows(); i += step) {
        if (columns(i, j) != 0) sizes.push_back(std::abs(columns(i, j)));
      }
      if (Index(sizes.size()) >= kFewestSizes) break;
    }
    if (sizes.empty()) continue;
    const auto median = sizes.begin() + (sizes.size() - 1) / 2;
    std::nth_element(sizes.begin(), median, sizes.end());
    outlying = std::max(outlying, design.centred().extent()[j] / *median);
  }
  return kTypicalSpan * outlying;
}

Envelope::Envelope(const Model& model, const Point& point) {
  const CurvatureBound curvature = model.curvature_bound(point.theta, point.root);
  if (!(curvature.share > 0)) return;
  loglik_ = point.loglik;
  curvature_ = curvature;
  score_length_ = (point.root.transpose() * point.score).norm() / curvature.share;
  if (curvature.decay == 0 || point.theta.size() == 0) return;
  decay_per_error_ = curvature.decay * largest_standard_error(model.design(), point.root);
}

double Envelope::everywhere(double span) const {
  const double room = 1 - score_length_ * decay_per_error_;
  const double factor =
      room > 0 ? 2 / square(1 + std::sqrt(room)) : (2 + curvature_.decay * span) / 4;
  return loglik_ + curvature_.share * square(score_length_) * factor;
}

// The envelope is concave, so once it is below its start it only falls.
double Envelope::beyond(double statistic) const {
  const double t = std::sqrt(statistic);
  const double gain = curvature_.share * t * (score_length_ - t / (2 + decay_per_error_ * t));
  return gain < 0 ? loglik_ + gain : kInfinity;
}

// The largest eigenvalue of the sum of the projections.
double overlap(const std::vector<Matrix>& normals) {
  Index count = 0;
  for (const Matrix& some : normals) count += some.cols();
  if (count == 0) return 1;
  Matrix all(normals.front().rows(), count);
  count = 0;
  for (const Matrix& some : normals) {
    all.middleCols(count, some.cols()) = some;
    count += some.cols();
  }
  if (all.cols() > all.rows()) all.transposeInPlace();
  return symmetric_eigenvalues(product(all.transpose(), all)).maxCoeff();
}

Ceiling::Ceiling(ModelPtr model, const Vector& start, double known, double span) : value_(known) {
  constexpr double kDecrements[] = {0.1, 0.03, 1e-5, 1e-9, 1e-12, 1e-15};
  constexpr double kCloseEnough = 0.01, kRoughDecrement = 0.03;
  const bool quadratic = model->information_kind() == Information::kQuadratic;
  transform_ = model->design().transform();
  Ascent ascent(std::move(model), start);
  for (const double decrement : kDecrements) {
    if (decrement < kRoughDecrement) ascent.extrapolate();
    ascent.rise_to(quadratic ? 0 : decrement);
    const Point& point = ascent.point();
    if (!point.valid()) return;
    const Envelope envelope(ascent.model(), point);
    value_ = std::min(value_, envelope.everywhere(span));
    // A point far out on a diverging path would be a poor guide to the smaller models.
    if (envelope.is_tight() || !point_.valid()) {
      point_ = point;
      envelope_ = envelope;
      transform_ = ascent.model().design().transform();
    }
    if (envelope.is_tight() || value_ - point.loglik < kCloseEnough) return;
  }
}

Removal Ceiling::without(const Indices& columns) const {
  const Index size = transform_.rows();
  if (!point_.valid()) return {0, Matrix(size, 0), Vector::Zero(size)};
  const Constraint zeros{transform_(columns, Eigen::placeholders::all).transpose(),
                         Vector::Zero(columns.size())};
  const Vector theta = zeros.nearest(point_.theta, point_), move = theta - point_.theta;
  return {std::max(0.0, move.dot(point_.information * move)),
          orthonormalized(point_.root.transpose() * zeros.normals), transform_ * theta};
}

}  // namespace steadfit

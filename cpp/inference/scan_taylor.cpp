#include "inference/scan_taylor.hpp"

#include "base/linalg.hpp"
#include "inference/scan_rotated.hpp"

namespace steadfit {
namespace {

// The tensors hold p³/2 and p⁴/4 numbers, which every evaluation reads.
constexpr Index kMostCubicColumns = 192, kMostQuarticColumns = 32;
// The whitened rows are dense, even if the design is not.
constexpr Index kMostAnchorValues = Index{1} << 27;
// The cubic is too coarse beyond about so many columns for each event.
constexpr double kLargestCubicCurvature = 0.03;
// A carrier costs as much as so many rows of a series, and the exact solver as half the rows.
constexpr Index kSeriesRowsForEachCarrier = 16, kExactRowsForEachCarrier = 2;
// The last step is taken without an evaluation, and its gain predicted.
constexpr Tolerance kTaylorEstimate{1e-8}, kTaylorNull{1e-6};
// A share of the information, or of a sum of squares, below which a difference has lost digits.
constexpr double kLeastRemainder = 1e-4;

// The base's whitened coefficients and the candidate's, which the user never sees.
class ExtensionCoordinates final : public Coordinates {
 public:
  ExtensionCoordinates(Index size, double longest_row, double extent)
      : size_(size), longest_row_(longest_row), extent_(extent) {}

  Index size() const override { return size_; }
  Matrix to_user() const override { return Matrix::Identity(size_, size_); }
  Matrix from_user() const override { return to_user(); }
  double log_det_to_user() const override { return 0; }
  double largest_move(const Vector& step) const override {
    return longest_row_ * step.head(size_ - 1).norm() + extent_ * std::abs(step[size_ - 1]);
  }
  double rough_predictor_variance(const Matrix& root) const override {
    return square(extent_ * root(size_ - 1, size_ - 1));
  }
  double effect_size(const Vector& theta) const override { return largest_move(theta); }
  Vector rounding_level(const Matrix&) const override { return Vector::Zero(size_); }
  std::vector<Index> combination_behind(Index parameter) const override { return {parameter}; }

 private:
  Index size_;
  double longest_row_, extent_;
};

// Whether the objective has one clear peak as the candidate's coefficient moves alone. A few
// carriers of very different risk can give it two, or a flat top. It looks until the objective is
// `depth` below the peak.
bool has_one_peak(const Extension& extension, double top, double extent, double penalty,
                  double depth) {
  constexpr int kMostSteps = 40;
  constexpr double kFirstStep = 0.5, kStepGrowth = 1.15, kLeastCurvature = 0.3;
  const auto value_at = [&](double beta) {
    const Extension::Alone alone = extension.alone(beta);
    return alone.loglik + penalty * std::log(alone.information);
  };
  const double step = kFirstStep / extent, peak = value_at(top);
  const double below = value_at(top - step), above = value_at(top + step);
  const double expected = extension.alone(top).information * square(step);
  if (!(2 * peak - below - above > kLeastCurvature * expected)) return false;

  // Without the base coefficients the peak lies a little to one side, so that side may first rise.
  for (const double side : {-1.0, 1.0}) {
    double beta = top + side * step, length = step, value = side < 0 ? below : above;
    bool may_rise = value > peak;
    for (int count = 0; value > peak - depth; ++count) {
      const double next = value_at(beta += side * (length *= kStepGrowth));
      if (count == kMostSteps || !(next < value || (may_rise && count == 0))) return false;
      value = next;
    }
  }
  return true;
}

}  // namespace

std::optional<TaylorFitter> TaylorFitter::around(const Solution& base) {
  const Information kind = base.problem->information_kind();
  const Index size = base.point.theta.size();
  const bool is_quadratic = kind == Information::kQuadratic;
  if (size == 0 || !(is_quadratic || (kind == Information::kObserved && size <= kMostCubicColumns)))
    return std::nullopt;
  if (base.problem->rows() * size > kMostAnchorValues) return std::nullopt;
  const Solution whitened = whitened_at(base, base.point);
  const ModelPtr model = as_model(whitened.problem);
  const Vector& theta = whitened.point.theta;

  TaylorFitter fitter;
  fitter.anchor_ = model->anchor(theta);
  if (!fitter.anchor_) return std::nullopt;
  const Expansion centre = model->likelihood()->expand(theta, Derivatives::kScore);
  fitter.total_weight_ = fitter.anchor_->weight.sum();
  fitter.has_unit_weights_ = (fitter.anchor_->weight.array() == 1).all();
  fitter.penalty_ = base.penalty;
  fitter.loglik_ = centre.loglik;
  fitter.score_ = centre.score;
  fitter.coefficients_ = whitened.coefficients();
  fitter.to_user_ = model->coordinates().to_user();
  fitter.has_intercept_ = model->design().has_intercept();
  if (is_quadratic) return fitter;

  const TruncationError& truncation = fitter.truncation_.emplace(*fitter.anchor_, size);
  const bool is_coarse = truncation.usual_curvature() > kLargestCubicCurvature;
  const auto degree = is_coarse && size <= kMostQuarticColumns ? TaylorModel::Degree::kQuartic
                                                               : TaylorModel::Degree::kCubic;
  const Rotated rotated(base, *model);
  const bool is_sparse =
      base.problem->coordinates().are_sparse() && degree == TaylorModel::Degree::kCubic;
  const Problem& cheaper = is_sparse ? static_cast<const Problem&>(rotated) : *model;
  fitter.taylor_ = TaylorModel::around(cheaper, theta, truncation.largest_variance(), degree);
  return fitter.taylor_ ? std::optional(std::move(fitter)) : std::nullopt;
}

bool TaylorFitter::is_common(const Candidate& candidate) const {
  if (!taylor_) return !candidate.is_listed();
  return candidate.unusual_rows() * kSeriesRowsForEachCarrier > anchor_->rows();
}

ColumnSums TaylorFitter::sums_of(const Carriers& carriers) const {
  ColumnSums sums{Vector::Zero(anchor_->z.cols())};
  RowMatrix scratch(kTileRows, anchor_->z.cols());
  for_each_tile({0, Index(carriers.rows.size())}, [&](Span tile) {
    const auto rows = Indices::Map(&carriers.rows[tile.first], tile.count);
    const auto g = Eigen::ArrayXd::Map(&carriers.values[tile.first], tile.count);
    kernels.gather_rows(raw_rows(anchor_->z), rows.data(), tile.count, scratch.data());
    TileArray weighted = g;
    for (Index i = 0; i < tile.count; ++i) {
      if (!has_unit_weights_) weighted[i] *= anchor_->weight[rows[i]];
      sums.score += anchor_->score[rows[i]] * g[i];
    }
    sums.squares += (weighted * g).sum();
    add_rows(top_rows(scratch, tile.count), weighted, sums.cross);
  });
  return sums;
}

// The product sums each candidate's terms in one order, whichever others are beside it.
std::vector<ColumnSums> TaylorFitter::sums_of(const std::vector<Candidate*>& candidates) const {
  constexpr Index kRun = 6 * kTileRows;
  const Anchor& anchor = *anchor_;
  std::vector<ColumnSums> sums(candidates.size());
  std::vector<std::size_t> common;
  for (std::size_t j = 0; j < candidates.size(); ++j) {
    if (is_common(*candidates[j])) {
      common.push_back(j);
    } else if (!taylor_) {
      sums[j] = sums_of(candidates[j]->carriers());
    }
  }
  const Index count = common.size();
  if (count == 0) return sums;
  RowMatrix weighted(count, kRun), cross = RowMatrix::Zero(count, anchor.z.cols());
  for (Index first = 0; first < anchor.rows(); first += kRun) {
    const Span run{first, std::min(kRun, anchor.rows() - first)};
    for (Index k = 0; k < count; ++k) {
      double* const g = &weighted(k, 0);
      ColumnSums& its = sums[common[k]];
      candidates[common[k]]->write(run, g);
      its.squares += has_unit_weights_
                         ? kernels.dot(g, g, run.count)
                         : kernels.weighted_squares(g, 0, &anchor.weight[first], run.count);
      if (!taylor_) its.score += kernels.dot(g, &anchor.score[first], run.count);
      if (!has_unit_weights_) Eigen::ArrayXd::Map(g, run.count) *= slice(anchor.weight, run);
    }
    kernels.add_product({weighted.data(), count, kRun, 1}, raw_rows(tile_at(anchor.z, run)),
                        cross.data(), cross.cols());
  }
  for (Index k = 0; k < count; ++k) sums[common[k]].cross = cross.row(k);
  return sums;
}

std::optional<Approximation> TaylorFitter::fit(Candidate& candidate, const ColumnSums& sums,
                                               double cutoff) const {
  if (!taylor_) return least_squares(candidate, sums);
  const Index rows = anchor_->rows(), carriers = candidate.unusual_rows();
  if (Index(candidate.missing().size()) * kExactRowsForEachCarrier > rows) return std::nullopt;
  std::optional<Approximation> series;
  if (is_common(candidate)) series = by_series(candidate, sums, cutoff);
  const bool is_close = series && series->error <= kLargestScanError &&
                        !(cutoff > 0 && std::isnan(series->lower + series->upper));
  if (is_close || carriers * kExactRowsForEachCarrier > rows) return series;
  // Carriers move the base coefficients as the series has them, which may already be too far.
  if (series && series->error < kLargestGuideError &&
      truncation_at(series->theta, series->root) > kLargestScanError) {
    return series;
  }
  const std::optional<Approximation> rare = by_carriers(candidate, cutoff);
  return rare ? rare : series;
}

std::optional<Approximation> TaylorFitter::by_carriers(Candidate& candidate, double cutoff) const {
  return maximized(anchor_->with_carriers(*taylor_, candidate.carriers()), candidate.extent(),
                   cutoff);
}

// The likelihood is concave, so it rises for ever to one side if it has not begun to fall where
// every carrier's linear predictor has moved very far. A carrier in a group that the base model
// separates already cannot stop it, and if there are only such it may go either way, which is no.
std::optional<bool> TaylorFitter::diverges(Candidate& candidate, double side,
                                           bool base_is_separated) const {
  constexpr double kFar = 25, kFlat = 1e-6;
  if (!taylor_ || candidate.unusual_rows() * kExactRowsForEachCarrier > anchor_->rows()) return {};
  const Carriers& all = candidate.carriers();
  Carriers firm{{}, {}, all.missing};
  double least = kInfinity;
  for (std::size_t k = 0; k < all.rows.size(); ++k) {
    const double variance = anchor_->z.row(all.rows[k]).squaredNorm();
    if (base_is_separated && variance > tuning::kSearchVariance) continue;
    firm.rows.push_back(all.rows[k]);
    firm.values.push_back(all.values[k]);
    least = std::min(least, std::abs(all.values[k]));
  }
  if (firm.rows.empty()) return false;
  const auto extension = anchor_->with_carriers(*taylor_, firm);
  if (!extension) return std::nullopt;
  const Expansion start = extension->expand(Vector::Zero(taylor_->size() + 1), Derivatives::kScore);
  if (!std::isfinite(start.loglik) || !(extension->alone(0).information > 0)) return std::nullopt;
  if (side * start.score[taylor_->size()] < 0) return false;
  const double far = side * kFar / least;
  const double change = extension->alone(2 * far).loglik - extension->alone(far).loglik;
  return std::isfinite(change) ? std::optional(change > -kFlat) : std::nullopt;
}

// Less each stratum's mean over its complete rows, which changes no Σ weight · g · z.
Vector TaylorFitter::within_strata(Candidate& candidate) const {
  Vector column = candidate.dense(), weight = anchor_->weight;
  weight(candidate.missing()).setZero();
  for (const Span stratum : anchor_->strata) {
    const auto its = slice(weight, stratum);
    const double total = its.sum();
    if (total > 0) slice(column, stratum) -= (its * slice(column, stratum)).sum() / total;
  }
  return column;
}

std::optional<Approximation> TaylorFitter::by_series(Candidate& candidate, const ColumnSums& sums,
                                                     double cutoff) const {
  constexpr double kLeastTotalWeight = 1e-3;  // a series may be summed in single precision
  if (total_weight_ < kLeastTotalWeight) return std::nullopt;
  const Index size = taylor_->size();
  const Vector centred = anchor_->strata.empty() ? Vector() : within_strata(candidate);
  const Vector& column = centred.size() ? centred : candidate.dense();
  // One step gives the missing rows their fitted values, which is close enough.
  const RowMatrix gaps = gathered(anchor_->z, candidate.missing());
  const Vector gap_weights = gathered(anchor_->weight, candidate.missing());
  const Vector held = gathered(column, candidate.missing());
  Vector complete = sums.cross;
  for_each_tile({0, gaps.rows()}, [&](Span tile) {
    add_rows(tile_at(gaps, tile), -slice(gap_weights, tile) * slice(held, tile), complete);
  });
  Vector fitted = complete;
  for_each_tile({0, gaps.rows()}, [&](Span tile) {
    const Tile z = tile_at(gaps, tile);
    add_rows(z, slice(gap_weights, tile) * multiply(z, complete), fitted);
  });

  const double explained = complete.dot(fitted);
  const double squares = centred.size() ? weighted_squares(centred, anchor_->weight) -
                                              gap_weights.dot(held.cwiseAbs2())
                                        : sums.squares;
  if (!(squares - explained > kLeastRemainder * squares)) return std::nullopt;

  // The residual's typical size keeps its powers in range, however close the fit.
  const double scale = std::sqrt(total_weight_ / (squares - explained));
  const ResidualColumn residual{column, candidate.missing(), fitted, scale};
  auto result = maximized(anchor_->with_column(*taylor_, residual), 1, cutoff);
  if (!result) return std::nullopt;
  result->theta[size] *= scale;
  result->root(size, size) *= scale;
  result->lower *= scale;
  result->upper *= scale;
  result->theta.head(size) -= result->theta[size] * fitted.head(size);
  result->root.col(size).head(size) -= result->root(size, size) * fitted.head(size);
  return result;
}

std::optional<Approximation> TaylorFitter::maximized(std::shared_ptr<Extension> extension,
                                                     double extent, double cutoff) const {
  constexpr double kDivergingVariance = 1e3, kDeepestDip = 4;
  if (!extension) return std::nullopt;
  const Index last = taylor_->size();
  const ExtensionCoordinates coordinates(last + 1, std::sqrt(truncation_->largest_variance()),
                                         extent);
  Penalized objective(extension, coordinates, Information::kObserved, penalty_);
  const Point start = objective.at(Vector::Zero(last + 1));
  if (!start.valid()) return std::nullopt;
  const double own_share = 1 / (square(start.root(last, last)) * start.information(last, last));
  if (own_share < kLeastRemainder) return std::nullopt;

  const Constraint no_effect{Vector::Unit(last + 1, last), Vector::Zero(1)};
  const Maximum null = maximize(objective, start, no_effect, kTaylorNull);
  if (!null.converged()) return std::nullopt;
  // Even at 0 the candidate's part of the penalty moves the base coefficients.
  const double null_error = error_at(*extension, null.point);
  Tolerance tolerance = kTaylorEstimate;
  if (penalty_ == 0) tolerance.predictor_variance = kDivergingVariance;
  const Maximum top = maximize(objective, null.point, {}, tolerance);
  if (!top.converged()) return std::nullopt;

  const Point& point = top.point;
  const bool is_uncertain = square(extent * point.root(last, last)) >= tuning::kMildVariance;
  const double depth = kDeepestDip + square(cutoff) / 2;
  if (penalty_ > 0 && is_uncertain &&
      !has_one_peak(*extension, point.theta[last], extent, penalty_, depth)) {
    return std::nullopt;
  }
  Approximation fit{top.theta(),
                    null.theta(),
                    point.root,
                    loglik_ + point.loglik,
                    std::max(0.0, 2 * (top.value() - null.value())),
                    std::max(error_at(*extension, point), null_error)};
  if (!std::isfinite(fit.error)) return std::nullopt;
  if (cutoff > 0 && fit.error <= kLargestScanError) {
    fit.lower = limit(objective, *extension, top, -cutoff);
    fit.upper = limit(objective, *extension, top, cutoff);
  }
  return fit;
}

// The extension was last expanded at the point, or a last trial step from it.
double TaylorFitter::error_at(const Extension& extension, const Point& point) const {
  return extension.error(point.theta, point.root) + truncation_at(point.theta, point.root);
}

double TaylorFitter::truncation_at(const Vector& theta, const Matrix& root) const {
  const Index last = taylor_->size();
  return truncation_->of(theta.head(last), root.col(last).head(last), taylor_->degree());
}

// Newton's method on the signed root of the profile deviance, which is nearly linear. The profile
// has one peak, so the limit is the only crossing on its side. It is NaN if the error is too large.
double TaylorFitter::limit(Penalized& objective, Extension& extension, const Maximum& top,
                           double z) const {
  constexpr int kMostSteps = 12;
  constexpr double kLastStep = 3e-3, kLeastShare = 0.3;  // in standard errors; of the way so far
  const Index last = taylor_->size();
  const double estimate = top.theta()[last], se = top.point.root(last, last);
  Maximum held = top;
  double beta = estimate + z * se;
  for (int count = 0; count < kMostSteps; ++count) {
    const Constraint there{Vector::Unit(last + 1, last), Vector::Constant(1, beta)};
    held = maximize(objective, objective.at(there.nearest(held.theta(), held.point)), there,
                    kTaylorNull);
    if (!held.converged()) break;
    const double root = std::copysign(std::sqrt(2 * (top.value() - held.value())), z);
    const double slope = -held.after_step().gradient[last] / root, step = (z - root) / slope;
    if (!(slope > 0)) break;
    if (std::abs(step) < kLastStep * se) {
      // The error of the profile's slope is largest at the limit, and adds up on the way there.
      const double error = error_at(extension, held.point) / held.point.root(last, last) *
                           std::abs(beta - estimate) / (3 * std::abs(root) * slope * se);
      return error <= kLargestScanError ? beta + step : std::nan("");
    }
    beta = estimate + (beta - estimate) * std::max(kLeastShare, 1 + step / (beta - estimate));
  }
  return std::nan("");
}

// With A the inverse information of the complete rows, U their score and v = Σ weight · g · z, the
// candidate has the information S = Σ weight · g² − vᵀA v, and the score Σ score · g − vᵀA U.
std::optional<Approximation> TaylorFitter::least_squares(const Candidate& candidate,
                                                         const ColumnSums& sums) const {
  const Anchor& anchor = *anchor_;
  const Index size = score_.size(), width = anchor.z.cols();
  const auto& [cross, squares, score] = sums;
  Approximation fit{
      Vector(size + 1), Vector(size + 1), Matrix::Identity(size + 1, size + 1), loglik_, 0, 0};
  Vector move = score_, fitted = cross.head(size);  // A U and A v
  double gain = move.squaredNorm();
  if (const std::vector<int>& missing = candidate.missing(); !missing.empty()) {
    const RowMatrix z = gathered(anchor.z, missing);
    const Vector weights = gathered(anchor.weight, missing),
                 scores = gathered(anchor.score, missing);
    RowMatrix gram = RowMatrix::Zero(size, width);
    Vector lost = Vector::Zero(width);
    for_each_tile({0, z.rows()}, [&](Span tile) {
      add_gram(tile_at(z, tile), slice(weights, tile), gram);
      add_rows(tile_at(z, tile), slice(scores, tile), lost);
    });
    const auto factor = cholesky(Matrix::Identity(size, size) - symmetric(gram));
    if (!factor || square(factor->diagonal().minCoeff()) < kLeastRemainder) return std::nullopt;
    const Matrix root = fit.root.topLeftCorner(size, size) = upper_inverse(*factor);
    const Vector whitened = root.transpose() * (score_ - lost.head(size));
    gain = whitened.squaredNorm() + scores.cwiseAbs2().cwiseQuotient(weights).sum();
    move = root * whitened;
    fitted = root * (root.transpose() * fitted);
  }
  const double information = squares - fitted.dot(cross.head(size));
  if (!(information > kLeastRemainder * squares)) return std::nullopt;
  const double beta = (score - move.dot(cross.head(size))) / information;
  fit.ratio = square(beta) * information;
  fit.loglik += (gain + fit.ratio) / 2;
  if (!(fit.loglik < kLeastRemainder * loglik_)) return std::nullopt;
  fit.theta << move - beta * fitted, beta;
  fit.null_theta << move, 0;
  fit.root.col(size) << -fitted, 1;
  fit.root.col(size) /= std::sqrt(information);
  return fit;
}

Vector TaylorFitter::base_coefficients(const Vector& theta, double usual) const {
  const Index size = coefficients_.size();
  Vector coefficients = coefficients_ + to_user_ * theta.head(size);
  if (has_intercept_) coefficients[0] -= theta[size] * usual;
  return coefficients;
}

}  // namespace steadfit

#include "models/absorbed/profiled.hpp"

namespace steadfit {
namespace {

class ProfiledLikelihood final : public Likelihood {
 public:
  explicit ProfiledLikelihood(const Profiled& model)
      : model_(model),
        factors_(model.absorbed_rows().factors),
        chunks_(std::max<Index>(1, factors_->rows()), model.design().width()) {}

  Expansion expand(const Vector& theta, Derivatives derivatives) override {
    const Profiled::Held& held = model_.held();
    std::optional<ProfiledRows> rows = model_.profile(theta);
    if (!rows || factors_->rows() == 0) return {};
    if (held.corrections) held.corrections->correct(model_.absorbed_rows(), *held.family, *rows);
    Expansion expansion{rows->loglik, along_columns(*rows, rows->score), {}};
    if (derivatives == Derivatives::kScore) return expansion;
    if (held.family->has_constant_weight()) {
      expansion.curvature = gram(residuals(rows->observed), rows->observed);
    }
    within_ = residuals(rows->weight);
    expansion.information = gram(within_, rows->weight);
    last_ = std::move(rows);
    return expansion;
  }

  // The groups' means minimize I, so their own change adds nothing to its derivative.
  PenaltyGradient penalty_gradient(const Matrix& root) override {
    const QuadraticForm form(root);
    Vector variance(factors_->rows());
    parallel_tiles(chunks_, gram_pass_time(variance.size(), within_.cols()),
                   [&](Span tile) { slice(variance, tile) = form(tile_at(within_, tile)); });
    return {along_columns(*last_, variance.cwiseProduct(last_->slope)), variance.maxCoeff()};
  }

 private:
  // The gradient in θ of a function with these derivatives in η.
  Vector along_columns(const ProfiledRows& rows, Vector derivatives) const {
    const Design& design = model_.design();
    rows.follow_intercepts(factors_->grouping(), derivatives);
    const auto sum_chunk = [&](Index c, int) {
      Vector sum = Vector::Zero(design.width());
      for_each_tile(chunks_[c],
                    [&](Span tile) { design.add_rows(tile, slice(derivatives, tile), sum); });
      return sum;
    };
    const double time = linear_pass_time(design.rows(), design.width());
    return parallel_sum(chunks_.size(), time, sum_chunk).head(design.cols());
  }

  RowMatrix residuals(const Vector& weight) const {
    return FactorProjection(factors_, weight).residuals(model_.design().all_rows());
  }

  Matrix gram(const RowMatrix& x, const Vector& weight) const {
    const auto sum_chunk = [&](Index c, int) {
      RowMatrix sum = RowMatrix::Zero(model_.size(), x.cols());
      for_each_tile(chunks_[c],
                    [&](Span tile) { add_gram(tile_at(x, tile), slice(weight, tile), sum); });
      return sum;
    };
    return symmetric(parallel_sum(chunks_.size(), gram_pass_time(x.rows(), x.cols()), sum_chunk));
  }

  const Profiled& model_;
  const std::shared_ptr<const Factors> factors_;
  const Chunks chunks_;  // of the rows in groups
  std::optional<ProfiledRows> last_;
  RowMatrix within_;
};

}  // namespace

std::shared_ptr<Profiled> Profiled::of(const Absorbed& data) {
  const AbsorbedRows& rows = data.absorbed_rows();
  const GlmOutcome& outcome = *rows.outcome;
  const double level = outcome.family->start(outcome) + outcome.mean_offset();
  InterceptStart even{Vector::Constant(data.rows(), level),
                      shares_in_groups(data.grouping(), rows.projection->weight())};
  Held held{{std::shared_ptr<void>(), outcome.family},  // the named families are never destroyed
            std::make_shared<InterceptStart>(std::move(even)),
            nullptr};
  const auto model =
      std::make_shared<Profiled>(data.design().shared_from_this(), data.shared_rows(), held);
  if (const std::optional<ProfiledRows> null = model->profile(model->start())) {
    held.start = null->as_start(data.grouping());
  }
  return model->holding(std::move(held));
}

std::shared_ptr<Profiled> Profiled::holding(Held held) const {
  return std::make_shared<Profiled>(design().shared_from_this(), shared_rows(), std::move(held));
}

std::optional<ProfiledRows> Profiled::profile(const Vector& theta) const {
  const AbsorbedRows& data = absorbed_rows();
  return add_intercepts(*data.factors, *held_.family, *data.outcome, *held_.start,
                        without_effects(theta));
}

ProfiledRows Profiled::converged_profile(const Vector& theta) const {
  std::optional<ProfiledRows> rows = profile(theta);
  if (!rows) throw std::runtime_error("the groups' intercepts did not converge");
  return std::move(*rows);
}

// Columns times γ, with prior weights over γ, keep each row's score and scale its information.
WorkingModel Profiled::working(const Vector& theta) const {
  const AbsorbedRows& data = absorbed_rows();
  ProfiledRows rows = converged_profile(theta);
  Vector factor = Vector::Ones(this->rows());
  const Index used = rows.weight.size();
  if (held_.corrections) factor.head(used) = held_.corrections->information_factors();
  const auto projection = std::make_shared<FactorProjection>(
      data.factors, rows.weight.cwiseQuotient(factor.head(used)));
  RowMatrix x = projection->residuals(design().all_rows());
  x.array().colwise() *= factor.array();
  GlmOutcome outcome{held_.family.get(), data.outcome->y, factor.cwiseInverse(),
                     std::move(rows.eta), data.outcome->has_trials};
  if (data.outcome->weight.size()) outcome.weight.array() *= data.outcome->weight.array();
  return {glm_on(x, std::move(outcome)), Vector::Zero(theta.size()), projection};
}

std::unique_ptr<Likelihood> Profiled::likelihood() const {
  return std::make_unique<ProfiledLikelihood>(*this);
}

double Profiled::pass_time() const {
  constexpr double kTimeForAProfiledRow = 100;
  return Absorbed::pass_time() + kTimeForAProfiledRow * grouping().rows();
}

ModelPtr Profiled::with_design(DesignPtr design) const {
  return std::make_shared<Profiled>(std::move(design), shared_rows(), held_);
}

ModelPtr Profiled::with_rows(const Indices& rows) const {
  const auto part = of(static_cast<const Absorbed&>(*Absorbed::with_rows(rows)));
  return part->holding({held_.family, part->held_.start, nullptr});
}

Solution fit_corrected(const Solution& first, bool has_dispersion) {
  const auto& plain = static_cast<const Profiled&>(*first.problem);
  const ProfiledRows rows = plain.converged_profile(first.point.theta);
  Profiled::Held held = plain.held();
  held.start = rows.as_start(plain.grouping());
  held.corrections =
      std::make_shared<SmallGroups>(plain.absorbed_rows(), *held.family, rows, has_dispersion);
  Solution second =
      fit(plain.holding(std::move(held)), {first.penalty, first.coefficients(), true});
  second.iterations += first.iterations;
  return second;
}

}  // namespace steadfit

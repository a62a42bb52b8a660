#include "models/absorbed/absorbed.hpp"

#include "base/counting_sort.hpp"
#include "models/absorbed/count_effects.hpp"
#include "models/absorbed/sparse_residuals.hpp"
#include "models/shares.hpp"

namespace steadfit {
namespace {

class ProfileLikelihood final : public Likelihood {
 public:
  explicit ProfileLikelihood(const Absorbed& model) : model_(model) {}

  Expansion expand(const Vector& theta, Derivatives derivatives) override {
    const bool is_kept = derivatives == Derivatives::kInformation;
    if (is_kept) last_.reset(), glm_.reset();
    const WorkingModel working = model_.working(theta);
    if (!working.glm) return {};
    std::unique_ptr<Likelihood> likelihood = working.glm->likelihood();
    Expansion expansion = likelihood->expand(working.theta, derivatives);
    if (is_kept) last_ = std::move(likelihood), glm_ = working.glm;
    return expansion;
  }

  PenaltyGradient penalty_gradient(const Matrix& root) override {
    return last_->penalty_gradient(root);
  }

 private:
  const Absorbed& model_;
  std::shared_ptr<const Glm> glm_;
  std::unique_ptr<Likelihood> last_;
};

class AbsorbedShares final : public Shares {
 public:
  AbsorbedShares(const Absorbed& model, WorkingModel working, const Matrix& root)
      : Shares(model),
        rows_(model.absorbed_rows()),
        working_(std::move(working)),
        within_(working_.glm->shares(working_.theta, root)),
        effects_{*working_.projection, *within_} {}

  RowShares rows(Span tile, RowMatrix& scratch) const override {
    return with_effects(tile, within_->rows(tile, scratch));
  }
  const Matrix* sparse_root() const override { return within_->sparse_root(); }
  RowShares undirected_rows(Span tile, RowMatrix& scratch) const override {
    return with_effects(tile, within_->undirected_rows(tile, scratch));
  }
  std::unique_ptr<ClusterShares> by_cluster(const Clusters& clusters) const override {
    return within_->by_cluster(clusters);
  }
  bool has_rank_one_rows() const override { return true; }
  const AbsorbedEffects* absorbed() const override { return &effects_; }

 private:
  RowShares with_effects(Span tile, RowShares shares) const {
    const Vector& absorbed = working_.projection->leverages();
    shares.absorbed.resize(tile.count);
    for (Index i = 0, row = tile.first; i < tile.count; ++i, ++row) {
      shares.absorbed[i] = row < absorbed.size() ? absorbed[row] : rows_.is_alone(row);
    }
    return shares;
  }

  const AbsorbedRows& rows_;
  const WorkingModel working_;
  const std::unique_ptr<Shares> within_;
  const AbsorbedEffects effects_;
};

// Information that comes mostly from rows on their way to 0 shows only where the solver stopped.
void clear_unsettled(RowMatrix& residuals, const Vector& y, const Vector& weight,
                     double unsettled) {
  Eigen::RowVectorXd excess = Eigen::RowVectorXd::Zero(residuals.cols());
  for (Index row = 0; row < weight.size(); ++row) {
    const bool falls = y[row] == 0 && weight[row] < unsettled;
    excess += (falls ? weight[row] : -weight[row]) * residuals.row(row).cwiseAbs2();
  }
  for (Index j = 0; j < residuals.cols(); ++j) {
    if (excess[j] > 0) residuals.col(j).setZero();
  }
}

}  // namespace

// Leaving out a row can make another level idle, so such levels wait on a stack.
Mask outside_idle_levels(const FactorRows& rows) {
  struct Level {
    int observations = 0;  // a repeated row counts as two
    int above_lowest = 0, below_highest = 0;
  };
  const Index count = rows.outcome.y.size(), ways = rows.codes.size();
  const MeanRange range = rows.outcome.family->mean_range();
  const auto is_idle = [&](Level level) {
    return level.observations == 1 ||
           (level.observations > 0 && !(level.above_lowest && level.below_highest));
  };
  const auto count_in = [&](Level& level, Index row, int sign) {
    level.observations += sign * (1 + (rows.repeats.size() && rows.repeats[row] > 1));
    level.above_lowest += sign * (rows.outcome.y[row] > range.lowest);
    level.below_highest += sign * (rows.outcome.y[row] < range.highest);
  };
  std::vector<std::vector<Level>> levels(ways);
  std::vector<std::pair<Index, int>> idle;
  for (Index way = 0; way < ways; ++way) {
    levels[way].resize(rows.codes[way].maxCoeff() + 1);
    for (Index row = 0; row < count; ++row) count_in(levels[way][rows.codes[way][row]], row, 1);
    for (int code = 0; code < int(levels[way].size()); ++code) {
      if (is_idle(levels[way][code])) idle.emplace_back(way, code);
    }
  }
  Mask kept = Mask::Ones(count);
  std::vector<Buckets> members(ways);
  while (!idle.empty()) {
    const auto [way, code] = idle.back();
    idle.pop_back();
    Buckets& of = members[way];
    if (!of.first.size()) {
      const Indices& codes = rows.codes[way];
      of =
          counting_sort(first_integers(count), levels[way].size(), [&](int i) { return codes[i]; });
    }
    for (Index k = of.first[code]; k < of.first[code + 1]; ++k) {
      const Index row = of.items[k];
      if (!std::exchange(kept[row], false)) continue;
      for (Index other = 0; other < ways; ++other) {
        Level& level = levels[other][rows.codes[other][row]];
        const bool was_idle = is_idle(level);
        count_in(level, row, -1);
        if (!was_idle && is_idle(level)) idle.emplace_back(other, rows.codes[other][row]);
      }
    }
  }
  return kept;
}

AbsorbedRows::AbsorbedRows(FactorRows given_rows)
    : given(std::move(given_rows)),
      factors(std::make_shared<Factors>(given.codes, outside_idle_levels(given))),
      outcome(given.outcome.of_rows(factors->grouping().order())) {
  Vector weight = Vector::Ones(factors->rows());
  if (outcome->weight.size()) weight = outcome->weight.head(weight.size());
  projection = std::make_shared<FactorProjection>(factors, std::move(weight));
}

bool AbsorbedRows::is_alone(Index row) const {
  const MeanRange range = outcome->family->mean_range();
  return outcome->y[row] > range.lowest && outcome->y[row] < range.highest;
}

// Only outcomes with a log link lie inside their range and alone: a share needs two trials.
double AbsorbedRows::idle_predictor(Index row) const {
  const MeanRange range = outcome->family->mean_range();
  if (outcome->y[row] == range.lowest) return -kLargestExponent;
  return outcome->y[row] == range.highest ? kLargestExponent : std::log(outcome->y[row]);
}

Vector AbsorbedRows::group_weights() const {
  const Grouping& grouping = factors->grouping();
  Vector weights(grouping.count());
  for (Index group = 0; group < grouping.count(); ++group) {
    const Index row = grouping[group].first;
    const double repeats = given.repeats.size() ? given.repeats[grouping.order()[row]] : 1;
    weights[group] = projection->weight()[row] / repeats;
  }
  return weights;
}

FactorRows AbsorbedRows::of_rows(const Indices& rows) const {
  const Indices original = factors->grouping().order()(rows);
  FactorRows part{*outcome->of_rows(rows), {}, optional_rows(given.repeats, original)};
  for (const Indices& codes : given.codes) part.codes.push_back(codes(original));
  return part;
}

Absorbed::Absorbed(DesignPtr columns, std::shared_ptr<const AbsorbedRows> rows)
    : GroupedModel(std::move(columns)), rows_(std::move(rows)) {
  if (family().information_kind() != Information::kQuadratic) return;
  const GlmOutcome& outcome = *rows_->outcome;
  const FactorProjection& projection = *rows_->projection;
  Vector y = outcome.offset.size() ? projection.residuals(Vector(outcome.y - outcome.offset))
                                   : projection.residuals(outcome.y);
  within_ = glm_on_residuals(projection, {outcome.family, std::move(y), outcome.weight, {}, false});
}

std::shared_ptr<Absorbed> Absorbed::read(const std::vector<ColumnView>& columns, FactorRows given) {
  auto rows = std::make_shared<AbsorbedRows>(std::move(given));
  DesignPtr design = Design::read(columns, rows->outcome->y.size(), Constant::kAbsorbed,
                                  rows->factors->grouping().positions());
  return std::make_shared<Absorbed>(std::move(design), std::move(rows));
}

std::shared_ptr<const Glm> Absorbed::glm_on(const RowMatrix& x, GlmOutcome outcome) const {
  std::vector<ColumnView> columns;
  for (Index j = 0; j < design().cols(); ++j) columns.push_back({x.data() + j, x.cols()});
  return std::make_shared<Glm>(Design::read(columns, x.rows(), Constant::kNone),
                               std::make_shared<GlmOutcome>(std::move(outcome)));
}

std::shared_ptr<const Glm> Absorbed::glm_on_residuals(const FactorProjection& projection,
                                                      GlmOutcome outcome, double unsettled) const {
  if (DesignPtr sparse = sparse_residuals(design(), projection)) {
    return std::make_shared<Glm>(std::move(sparse),
                                 std::make_shared<GlmOutcome>(std::move(outcome)));
  }
  RowMatrix residuals = projection.residuals(design().all_rows());
  if (unsettled > 0) clear_unsettled(residuals, outcome.y, projection.weight(), unsettled);
  return glm_on(residuals, std::move(outcome));
}

Vector Absorbed::without_effects(const Vector& theta) const {
  const Glm plain(design().shared_from_this(), rows_->outcome);
  const Vector padded_theta = padded(theta);
  auto eta = allocate<Vector>(rows());
  parallel_tiles(design().chunks(), linear_pass_time(rows(), design().width()),
                 [&](Span tile) { slice(eta, tile) = plain.predictors(tile, padded_theta); });
  for (Index row = grouping().rows(); row < rows(); ++row) eta[row] = rows_->idle_predictor(row);
  return eta;
}

WorkingModel Absorbed::working(const Vector& theta) const {
  if (within_) return {within_, theta, rows_->projection};
  const GlmOutcome& outcome = *rows_->outcome;
  Vector eta = without_effects(theta);
  const auto [projection, unsettled] = add_count_effects(rows_->factors, outcome, eta);
  if (!projection) return {};
  GlmOutcome held{outcome.family, outcome.y, outcome.weight, std::move(eta), false};
  return {glm_on_residuals(*projection, std::move(held), unsettled), Vector::Zero(theta.size()),
          projection};
}

WorkingModel Absorbed::converged_working(const Vector& theta) const {
  WorkingModel found = working(theta);
  if (!found.glm) throw std::runtime_error("the absorbed effects did not converge");
  return found;
}

Vector Absorbed::predictors(const Vector& theta) const {
  const WorkingModel found = converged_working(theta);
  const Vector padded_theta = padded(found.theta);
  Vector eta = rows_->outcome->y - found.glm->outcome().y;  // what least squares took out of y
  for_each_tile({0, rows()},
                [&](Span tile) { slice(eta, tile) += found.glm->predictors(tile, padded_theta); });
  return eta;
}

std::unique_ptr<Likelihood> Absorbed::likelihood() const {
  if (within_) return within_->likelihood();
  return std::make_unique<ProfileLikelihood>(*this);
}

ModelPtr Absorbed::with_design(DesignPtr design) const {
  return std::make_shared<Absorbed>(std::move(design), rows_);
}

ModelPtr Absorbed::with_rows(const Indices& rows) const {
  auto part = std::make_shared<AbsorbedRows>(rows_->of_rows(rows));
  DesignPtr sorted = design().with_rows(rows(part->factors->grouping().order()));
  return std::make_shared<Absorbed>(std::move(sorted), std::move(part));
}

std::unique_ptr<Shares> Absorbed::shares(const Vector& theta, const Matrix& root) const {
  return std::make_unique<AbsorbedShares>(*this, converged_working(theta), root);
}

// A multinomial depends on differences between two rows. Crossed effects can move a row by more
// than any bound that is known.
CurvatureBound Absorbed::curvature_bound(const Vector&, const Matrix&) const {
  if (within_) return {1, 0};
  return {rows_->factors->ways() == 0 ? 1.0 : 0.0, 2};
}

}  // namespace steadfit

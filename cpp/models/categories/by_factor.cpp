// To keep them apart from the outcome's levels, the factor's are called groups here. Each has a
// block of parameters, which no row of another group touches. The reference group comes last, and
// the intercepts stand in for its block.
#include "models/categories/by_factor.hpp"

#include "base/counting_sort.hpp"
#include "base/linalg.hpp"
#include "base/row_variances.hpp"
#include "base/sparse_columns.hpp"
#include "solve/tuning.hpp"

namespace steadfit {
namespace {

// The link's parameters that belong to each column.
std::vector<std::vector<int>> parameters_by_column(const LevelLink& link, Index levels,
                                                   Index columns) {
  const std::vector<Role> roles = link.roles(levels, columns);
  std::vector<std::vector<int>> parameters(columns);
  for (int j = 0; j < int(roles.size()); ++j) parameters[roles[j].column].push_back(j);
  return parameters;
}

// The link's model of one group's rows, on the rest of the columns. Its intercepts include the
// group's block.
struct Group {
  DesignPtr design;
  LevelOutcome outcome;
};

class ByFactor final : public Likelihood {
 public:
  explicit ByFactor(const Categorical& model)
      : model_(model),
        link_(model.link()),
        levels_(model.outcome().levels),
        columns_(*model.design().sparse()),
        factor_(columns_.levels()),
        whole_(link_.likelihood(model.design(), model.outcome())),
        of_rest_(parameters_by_column(link_, levels_, factor_.rest.size())),
        groups_(factor_.count() + 1) {
    const auto of_column = parameters_by_column(link_, levels_, model.design().cols());
    block_ = of_column[factor_.columns[0]].size();
    const Index count = block_ * factor_.count();
    LevelLayout layout{Indices(count), Indices(model.size() - count), 0};
    for (Index j = 0; j < count; ++j) {
      layout.levels[j] = of_column[factor_.columns[j / block_]][j % block_];
    }
    for (Index j = 0; j < factor_.rest.size(); ++j) {
      layout.rest(of_rest_[j]) =
          Indices::Map(of_column[factor_.rest[j]].data(), of_rest_[j].size());
    }
    layout_ = std::make_shared<LevelLayout>(std::move(layout));

    const auto of_two = parameters_by_column(link_, levels_, 2);
    const Matrix added = link_.on_parameters(levels_, Matrix::Ones(2, 2));
    as_intercepts_.setZero(layout_->rest.size(), block_);
    as_intercepts_(of_rest_[0], Eigen::placeholders::all) = added(of_two[0], of_two[1]);
  }

  Expansion expand(const Vector& phi, Derivatives derivatives) override {
    Expansion at = whole_->expand(phi, derivatives);
    if (!at.information.size()) return at;
    at.levels = eliminated_ = eliminate(at.information);
    return at.levels ? at : Expansion{};
  }

  PenaltyGradient penalty_gradient(const Matrix& root) override {
    PenaltyGradient gradient = whole_->penalty_gradient_by_levels(*eliminated_, root);
    gradient.within_variance = std::min(gradient.predictor_variance, slope_variance(root));
    gradient.layout = layout_;
    return gradient;
  }

  // As for GLMs, a group can have another peak only if it weighs little and its rows differ much.
  std::vector<LevelPeak> level_peaks(const Vector& phi, double penalty) override {
    const Matrix information = whole_->expand(phi, Derivatives::kInformation).information;
    const Vector rest = phi(layout_->rest);
    const bool any_may_bend = link_.bends_with_one_row(levels_, rest);
    const Matrix of_rest = information(layout_->rest, layout_->rest);
    Matrix of_reference = on_block(of_rest);
    std::vector<LevelPeak> peaks;
    for (Index g = 0; g <= factor_.count(); ++g) {
      Matrix own = of_reference;
      Vector own_phi = rest;
      if (g < factor_.count()) {
        of_reference -= own = information(block_of(g), block_of(g));
        own_phi += as_intercepts_ * Vector(phi(block_of(g)));
      }
      Vector ranges;
      // A block of one parameter moves all levels. Otherwise each level moves against the others.
      for (Index k = 0; k < (block_ == 1 ? 1 : levels_); ++k) {
        const Vector direction = k ? Vector(Vector::Unit(block_, k - 1)) : Vector::Ones(block_);
        if (direction.dot(own * direction) > tuning::kHeaviestBentLevel) continue;
        if (!ranges.size()) ranges = ranges_of_probabilities(group(g), own_phi);
        const double range = block_ == 1 ? ranges.maxCoeff() : ranges[k];
        if (any_may_bend || 2 * range > tuning::kLeastSlopeRange) {
          add_peaks(g, own_phi, direction, penalty, peaks);
        }
      }
    }
    return peaks;
  }

 private:
  Eigen::Map<const Indices> block_of(Index g) const {
    return {&layout_->levels[g * block_], block_};
  }

  // The part of a group's information that is on its block.
  Matrix on_block(const Matrix& information) const {
    return as_intercepts_.transpose().lazyProduct(Matrix(information.lazyProduct(as_intercepts_)));
  }

  // Gaussian elimination of the blocks, which leaves the information within groups. It is null if
  // a block is singular.
  std::shared_ptr<const LevelInformation> eliminate(Matrix& information) const {
    const Indices &own = layout_->levels, &rest = layout_->rest;
    LevelInformation by{layout_, Vector(own.size()),
                        RowMatrix::Zero(own.size(), padded_width(rest.size())),
                        RowMatrix(own.size(), block_)};
    for (Index j = 0; j < own.size(); ++j) {
      const Index place = j % block_, first = j - place;
      for (Index k = 0; k < block_; ++k) by.blocks(j, k) = information(own[first + k], own[j]);
      for (Index k = 0; k < rest.size(); ++k) by.means(j, k) = information(own[j], rest[k]);
      for (Index i = first; i < j; ++i) {
        const double share = by.weight[i] * by.blocks(i, place);
        by.blocks.row(j) -= share * by.blocks.row(i);
        by.means.row(j) -= share * by.means.row(i);
      }
      by.weight[j] = by.blocks(j, place);
      if (!(by.weight[j] > kRoundingShare * information(own[j], own[j]))) return nullptr;
      by.blocks.row(j) /= by.weight[j];
      by.means.row(j) /= by.weight[j];
    }
    RowMatrix between = RowMatrix::Zero(rest.size(), by.means.cols());
    for_each_tile({0, own.size()}, [&](Span tile) {
      add_gram(tile_at(by.means, tile), slice(by.weight, tile), between);
    });
    const Matrix overall = information(rest, rest);
    information = overall - symmetric(between);
    if ((information.diagonal() - kRoundingShare * overall.diagonal()).minCoeff() <= 0) {
      return nullptr;
    }
    return std::make_shared<LevelInformation>(std::move(by));
  }

  // The largest variance of a linear predictor, were the intercepts and the blocks known.
  double slope_variance(const Matrix& root) const {
    const Index count = factor_.rest.size(), size = model_.design().cols();
    const auto rest = Indices::Map(factor_.rest.data(), count);
    RowMatrix slopes = RowMatrix::Zero(count, root.cols());
    double largest = 0;
    for (Index k = 0; k < block_; ++k) {
      for (Index j = 1; j < count; ++j) slopes.row(j) = root.row(of_rest_[j][k]);
      Matrix covariance = Matrix::Zero(size, size);
      covariance(rest, rest) = product(slopes, slopes.transpose());
      const auto variances = RowVariances::from_covariance(model_.design(), std::move(covariance));
      for_each_tile({0, model_.rows()},
                    [&](Span tile) { largest = std::max(largest, variances(tile).maxCoeff()); });
    }
    return largest;
  }

  const Group& group(Index g) {
    if (groups_[g]) return *groups_[g];
    if (!members_) {
      members_ = counting_sort(first_integers(model_.rows()), factor_.count() + 1,
                               [&](int row) { return factor_.of_row[row]; });
    }
    const Index first = members_->first[g], count = members_->first[g + 1] - first;
    const Indices rows = members_->items.segment(first, count);
    RowMatrix x(count, padded_width(factor_.rest.size())), scratch(kTileRows, x.cols());
    for (Index i = 0; i < count; ++i) x.row(i) = columns_.rest({rows[i], 1}, scratch);
    std::vector<ColumnView> views;
    for (Index j = 0; j < factor_.rest.size(); ++j) views.push_back({x.data() + j, x.cols()});
    return groups_[g].emplace(
        Group{Design::read(views, count, Constant::kNone), model_.outcome().of_rows(rows)});
  }

  // For each level, over the group's rows.
  Vector ranges_of_probabilities(const Group& own, const Vector& phi) const {
    Vector least = Vector::Ones(levels_), most = Vector::Zero(levels_);
    for_each_tile({0, own.design->rows()}, [&](Span tile) {
      const std::vector<LevelTerms> terms = link_.terms(*own.design, own.outcome, tile, phi);
      for (Index k = 0; k < levels_; ++k) {
        least[k] = std::min(least[k], terms[k].probability.minCoeff());
        most[k] = std::max(most[k], terms[k].probability.maxCoeff());
      }
    });
    return most - least;
  }

  // The move of all parameters that changes only this group's predictors.
  Vector move_of(Index g, const Vector& of_block) const {
    Vector move = Vector::Zero(layout_->size());
    if (g < factor_.count()) {
      move(block_of(g)) = of_block;
    } else {
      move(layout_->rest) = Vector(as_intercepts_ * of_block);
      for (Index other = 0; other < g; ++other) move(block_of(other)) = -of_block;
    }
    return move;
  }

  // Walks both ways, until the group's part of the objective is so low that no peak beyond matters.
  void add_peaks(Index g, const Vector& phi, const Vector& direction, double penalty,
                 std::vector<LevelPeak>& peaks) {
    constexpr double kDeepestDip = 8, kProbe = 1e-4;
    constexpr int kMostSteps = 100;
    checkpoint();
    const auto likelihood = link_.likelihood(*group(g).design, group(g).outcome);
    const Vector move = as_intercepts_ * direction;
    const auto objective = [&](double shift) {
      const Expansion at = likelihood->expand(phi + shift * move, Derivatives::kInformation);
      if (!at.information.size()) return -kInfinity;
      const std::optional<Matrix> factor = cholesky(on_block(at.information));
      return factor ? at.loglik + 2 * penalty * factor->diagonal().array().log().sum() : -kInfinity;
    };
    // The other groups and any constraint balance this slope.
    const double here = objective(0), slope = (objective(kProbe) - here) / kProbe;
    for (const double step : {-tuning::kPeakGridStep, tuning::kPeakGridStep}) {
      double before = kInfinity, gain = 0;
      for (int k = 1; k <= kMostSteps && gain > -kDeepestDip; ++k) {
        const double next = objective(k * step) - here - slope * k * step;
        if (gain > before && gain >= next) {
          peaks.push_back({g, (k - 1) * step, gain, move_of(g, direction)});
        }
        before = std::exchange(gain, next);
      }
    }
  }

  // Elimination that leaves less than this of a parameter's information has left only rounding.
  static constexpr double kRoundingShare = 1e-14;

  const Categorical& model_;
  const LevelLink& link_;
  const Index levels_;
  const SparseColumns& columns_;
  const Levels& factor_;
  const std::unique_ptr<LinkLikelihood> whole_;
  // The rest are in the order of a group's parameters. These are their places, by column.
  const std::vector<std::vector<int>> of_rest_;
  Index block_;
  std::shared_ptr<const LevelLayout> layout_;
  Matrix as_intercepts_;                                // what a block adds to the rest
  std::shared_ptr<const LevelInformation> eliminated_;  // at the last point that had it
  std::optional<Buckets> members_;
  std::vector<std::optional<Group>> groups_;
};

}  // namespace

std::unique_ptr<Likelihood> likelihood_by_factor(const Categorical& model) {
  // Beside more columns than these and than it has groups, eliminating a factor costs time.
  constexpr Index kFewColumns = 32;
  if (!model.coordinates().are_sparse() || !model.design().has_intercept()) return nullptr;
  const Levels& factor = model.design().sparse()->levels();
  if (factor.count() < tuning::kFewestLevels) return nullptr;
  if (factor.rest.size() > std::max(kFewColumns, factor.count())) return nullptr;
  return std::make_unique<ByFactor>(model);
}

}  // namespace steadfit

#include "models/conditional/conditional.hpp"

#include "models/conditional/local_set.hpp"
#include "models/conditional/shares.hpp"
#include "models/conditional/sparse_likelihood.hpp"
#include "models/conditional/sums.hpp"

namespace steadfit {
namespace {

Mask in_mixed_groups(const MatchedRows& rows) {
  constexpr char kHasCase = 1, kHasControl = 2;
  std::vector<char> seen(rows.group.size() ? rows.group.maxCoeff() + 1 : 0);
  for (Index i = 0; i < rows.group.size(); ++i) {
    const double repeats = rows.repeats.size() ? rows.repeats[i] : 1;
    seen[rows.group[i]] |= kHasCase * (rows.cases[i] > 0) + kHasControl * (rows.cases[i] < repeats);
  }
  return rows.group.array().unaryExpr([&](int g) { return seen[g] == kHasCase + kHasControl; });
}

class ConditionalLikelihood final : public Likelihood {
 public:
  explicit ConditionalLikelihood(const Conditional& model)
      : model_(model),
        runs_(model.grouping().runs(8 * model.design().width())),
        eta_(allocate<Vector>(model.grouping().rows())) {}

  Expansion expand(const Vector& theta, Derivatives derivatives) override {
    if (derivatives == Derivatives::kInformation) expanded_at_ = theta;
    const auto start = [&] { return SetExpansion(theta.size(), derivatives); };
    return sum_over_sets(theta, start).expansion(theta.size());
  }

  PenaltyGradient penalty_gradient(const Matrix& root) override {
    const InverseInformation inverse(root);
    const PenaltyGradient sum = sum_over_sets(expanded_at_, [&] { return SetPenalty(inverse); });
    return {sum.trace.head(root.cols()), sum.predictor_variance};
  }

 private:
  template <class Start>
  auto sum_over_sets(const Vector& theta, const Start& start) -> decltype(start().take()) {
    const MatchedSets& sets = model_.sets();
    const Vector padded_theta = padded(theta);
    const Tile x = model_.design().all_rows();
    return parallel_sum(runs_.size(), model_.pass_time(), [&](Index r, int) {
      constexpr Index kSetsAtOnce = 256;  // whose rows are still in cache after their predictors
      auto sum = start();
      for (Index first = runs_[r].first; first < runs_[r].end(); first += kSetsAtOnce) {
        const Span some{first, std::min(kSetsAtOnce, runs_[r].end() - first)};
        model_.predict(padded_theta, sets.grouping.rows_of(some), eta_);
        for (Index set = first; set < some.end(); ++set) {
          sum.add(sets.at(set, x, eta_), sets.weight_of(set));
        }
        checkpoint();
      }
      return sum.take();
    });
  }

  const Conditional& model_;
  const std::vector<Span> runs_;
  Vector eta_, expanded_at_;
};

}  // namespace

MatchedRows MatchedRows::of_rows(const Indices& rows) const {
  return {group(rows),
          cases(rows),
          optional_rows(repeats, rows),
          optional_rows(weight, rows),
          optional_rows(offset, rows),
          optional_rows(levels, rows)};
}

MatchedSets::MatchedSets(const MatchedRows& given)
    : grouping(given.group, in_mixed_groups(given)),
      rows(given.of_rows(grouping.order())),
      cases(grouping.count()),
      repeats(grouping.count()) {
  for (Index set = 0; set < grouping.count(); ++set) {
    const Span span = grouping[set];
    cases[set] = slice(rows.cases, span).sum();
    repeats[set] = rows.repeats.size() ? slice(rows.repeats, span).sum() : double(span.count);
    if (const Index levels = rows.levels.size() ? rows.levels[span.first] : 0) {
      const Tile choices(&rows.cases[span.first], span.count / levels, levels);
      steps += double(levels) * (choices.colwise().sum().array() + 1).prod();
    }
  }
}

SetRows MatchedSets::with(Index set, const Tile& own, const Vector& eta) const {
  const Span span = grouping[set];
  return {raw_rows(own),
          &eta[span.first],
          &rows.cases[span.first],
          rows.repeats.size() ? &rows.repeats[span.first] : nullptr,
          cases[set],
          repeats[set],
          rows.levels.size() ? rows.levels[span.first] : 0};
}

std::shared_ptr<Conditional> Conditional::read(const std::vector<ColumnView>& columns,
                                               const MatchedRows& rows) {
  auto sets = std::make_shared<MatchedSets>(rows);
  DesignPtr design =
      Design::read(columns, rows.group.size(), Constant::kAbsorbed, sets->grouping.positions());
  return std::make_shared<Conditional>(std::move(design), std::move(sets));
}

void Conditional::predict(const Vector& padded_theta, Span rows, Vector& eta) const {
  for_each_tile(rows, [&](Span tile) {
    slice(eta, tile) = design().times(tile, padded_theta);
    if (sets_->rows.offset.size()) slice(eta, tile) += slice(sets_->rows.offset, tile);
  });
}

Vector Conditional::expected_cases(const Vector& theta) const {
  Vector eta(rows()), expected = sets_->rows.cases;
  predict(padded(theta), {0, rows()}, eta);
  SetEvaluator terms_of;
  LocalSet local(design());
  for (Index set = 0; set < grouping().count(); ++set) {
    const Span span = grouping()[set];
    const SetTerms& terms = terms_of(sets_->with(set, local.read(span), eta), Derivatives::kScore);
    slice(expected, span) -= terms.residual.head(span.count).array();
    if (set % kTileRows == 0) checkpoint();
  }
  return expected;
}

std::unique_ptr<Likelihood> Conditional::likelihood() const {
  if (design().sparse()) return sparse_conditional_likelihood(*this);
  return std::make_unique<ConditionalLikelihood>(*this);
}

double Conditional::pass_time() const {
  constexpr double kTimeForARow = 40;
  return design().gram_time() + kTimeForARow * (grouping().rows() + sets_->steps);
}

ModelPtr Conditional::with_design(DesignPtr design) const {
  return std::make_shared<Conditional>(std::move(design), sets_);
}

ModelPtr Conditional::with_rows(const Indices& rows) const {
  auto sets = std::make_shared<MatchedSets>(sets_->rows.of_rows(rows));
  DesignPtr sorted = design().with_rows(rows(sets->grouping.order()));
  return std::make_shared<Conditional>(std::move(sorted), std::move(sets));
}

// A few rows of a small set would hold less than their share of its information. So such a set is
// taken whole if its first row is listed, and otherwise not at all.
ProblemPtr Conditional::subsample(const Indices& listed) const {
  constexpr Index kLargeSet = 1024;
  std::vector<int> rows;
  const int *next = listed.data(), *const last = next + listed.size();
  for (Index set = 0; set < grouping().count(); ++set) {
    const Span span = grouping()[set];
    for (; next < last && *next < span.end(); ++next) {
      if (span.count >= kLargeSet) {
        rows.push_back(*next);
      } else if (*next == span.first) {
        for (int row = *next; row < span.end(); ++row) rows.push_back(row);
      }
    }
  }
  if (rows.empty()) return with_rows(listed);
  return with_rows(Indices::Map(rows.data(), rows.size()));
}

std::unique_ptr<Shares> Conditional::shares(const Vector& theta, const Matrix& root) const {
  return std::make_unique<ConditionalShares>(*this, theta, root);
}

// Two arrangements of a set's cases differ in at most min(k, m − k) pairs of rows.
CurvatureBound Conditional::curvature_bound(const Vector&, const Matrix&) const {
  if (grouping().count() == 0) return {1, 0};
  return {1, 2 * sets_->cases.cwiseMin(sets_->repeats - sets_->cases).maxCoeff()};
}

}  // namespace steadfit

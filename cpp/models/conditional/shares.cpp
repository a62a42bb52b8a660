#include "models/conditional/shares.hpp"

#include "base/counting_sort.hpp"
#include "base/linalg.hpp"
#include "models/conditional/sums.hpp"

namespace steadfit {
namespace {

double information_trace(const SetRows& set, const SetTerms& terms, double* scratch) {
  double trace = 0;
  for (Index k = 0; k < terms.spreads; ++k) {
    trace += terms.spread_weight[k] * terms.spread.row(k).squaredNorm();
  }
  for (Index i = 0; i < set.x.count; ++i) {
    terms.write_centred(set.row(i), scratch);
    trace += terms.weight[i] * kernels.dot(scratch, scratch, set.x.width);
  }
  return trace;
}

// The weights and centre of a set with many cases depend on the shift that was chosen for it. The
// variances of its observations do not.
void weigh_by_variance(const SetRows& set, SetTerms& terms) {
  for (Index i = 0; i < set.x.count; ++i) {
    const double repeats = set.repeats_of(i), residual = terms.residual[i];
    const double product = (set.cases[i] - residual) * ((repeats - set.cases[i]) + residual);
    terms.weight[i] = std::max(0.0, product / repeats);
  }
  Index heaviest;
  const auto weights = terms.weight.head(set.x.count);
  if (weights.maxCoeff(&heaviest) > 0)
    terms.centre_on(set, weights.data(), weights.sum(), heaviest);
}

// Nor may the shares of choices depend on the origin of the columns, or on which level is the
// reference. So this centres them in place: each level's on their mean, and then those of the same
// observations on theirs. Neither changes the set's likelihood.
void centre_choices(const SetRows& set, Eigen::Map<RowMatrix> z, SetTerms& terms) {
  const Index levels = set.levels, count = set.x.count;
  for (Index i = 0; i < count; ++i) terms.weight[i] = set.cases[i] - terms.residual[i];
  RowMatrix means = RowMatrix::Zero(levels, z.cols());
  double total = 0;
  for (Index i = 0; i < count; i += levels) {
    double variance = 0;
    for (Index k = i; k < i + levels; ++k) {
      const double elsewhere = (set.repeats_of(k) - set.cases[k]) + terms.residual[k];
      variance += terms.weight[k] * elsewhere / set.repeats_of(k);
    }
    means += variance * z.middleRows(i, levels);
    total += variance;
  }
  if (total > 0) means /= total;
  for (Index i = 0; i < count; i += levels) {
    auto own = z.middleRows(i, levels) -= means;
    terms.centre.setZero();
    for (Index k = 0; k < levels; ++k) terms.centre += terms.weight[i + k] * own.row(k);
    own.rowwise() -= terms.centre.transpose() / set.repeats_of(i);
  }
  terms.centre.setZero();
}

}  // namespace

class ConditionalClusterShares final : public ClusterShares {
 public:
  ConditionalClusterShares(const ConditionalShares& shares, const Clusters& clusters)
      : shares_(shares), sets_(shares.sets_) {
    const auto cluster_of = [&](int set) { return clusters.of_row[sets_.grouping[set].first]; };
    for (int set = 0; set < sets_.grouping.count(); ++set) {
      if ((slice(clusters.of_row, sets_.grouping[set]) != cluster_of(set)).any()) {
        throw std::invalid_argument("a cluster must hold whole sets");
      }
    }
    members_ = counting_sort(first_integers(sets_.grouping.count()), clusters.count, cluster_of);
  }

  void read(Index cluster, ClusterShare& share) const override {
    const Tile z = top_rows(shares_.z_, shares_.z_.rows());
    if (shares_.model().design().sparse() && read_factored(cluster, z, share)) return;
    SetExpansion expansion(z.cols(), Derivatives::kInformation);
    for (Index k = members_.first[cluster]; k < members_.first[cluster + 1]; ++k) {
      const Index set = members_.items[k];
      expansion.add(sets_.at(set, z, shares_.eta_), sets_.weight_of(set));
    }
    const SetSums sums = expansion.take();
    share.factored = false;
    share.score = sums.score;
    share.information = sums.gram.selfadjointView<Eigen::Lower>();
  }

 private:
  // A set's information is ZᵀV Z, where V is the covariance of its rows' cases. Returns whether the
  // cluster has few enough rows to gain by that.
  bool read_factored(Index cluster, const Tile& z, ClusterShare& share) const {
    const auto members = members_.items.segment(
        members_.first[cluster], members_.first[cluster + 1] - members_.first[cluster]);
    Index rows = 0;
    for (const int set : members) rows += sets_.grouping[set].count;
    if (padded_width(rows) >= z.cols()) return false;
    share.factored = true;
    share.score.setZero(z.cols());
    share.information.setZero(std::max(kLanes, padded_width(rows)), z.cols());
    Index filled = 0;
    for (const int set : members) {
      const Span span = sets_.grouping[set];
      const RowMatrix identity = RowMatrix::Identity(span.count, padded_width(span.count));
      SetExpansion expansion(span.count, Derivatives::kInformation);
      expansion.add(sets_.with(set, top_rows(identity, span.count), shares_.eta_),
                    sets_.weight_of(set));
      const auto [values, vectors] = symmetric_spectrum(symmetric(expansion.take().gram));
      const Matrix factor = vectors * values.cwiseMax(0).cwiseSqrt().asDiagonal();
      const Tile own = tile_at(z, span);
      kernels.set_product({factor.data(), span.count, span.count, 1}, raw_rows(own),
                          &share.information(filled, 0), z.cols());
      add_rows(own, &shares_.residual_[span.first], share.score);
      filled += span.count;
    }
    return true;
  }

  const ConditionalShares& shares_;
  const MatchedSets& sets_;
  Buckets members_;  // the sets of each cluster
};

ConditionalShares::ConditionalShares(const Conditional& model, const Vector& theta,
                                     const Matrix& root)
    : Shares(model),
      sets_(model.sets()),
      eta_(model.rows()),
      residual_(Vector::Zero(model.rows())),
      leverage_(residual_) {
  const Index width = model.design().width();
  if (model.design().sparse()) require_room_for_dense(model.rows(), width);
  z_.setZero(model.rows(), width);
  const RowMatrix padded_root = padded(root);
  const Vector padded_theta = padded(theta);
  const std::vector<Span> runs = sets_.grouping.runs(0);
  parallel_for(runs.size(), 2 * model.pass_time(), [&](Index r, int) {
    const Span rows = sets_.grouping.rows_of(runs[r]);
    model.predict(padded_theta, rows, eta_);
    RowMatrix scratch(kTileRows, width);
    for_each_tile(rows, [&](Span tile) {
      z_.middleRows(tile.first, tile.count) = model.design().whiten(tile, padded_root, scratch);
    });
    SetEvaluator terms_of;
    for (Index set = runs[r].first; set < runs[r].end(); ++set) {
      const Span span = sets_.grouping[set];
      const SetRows of_set = sets_.at(set, top_rows(z_, z_.rows()), eta_);
      SetTerms& terms = terms_of(of_set, Derivatives::kInformation);
      const double trace = information_trace(of_set, terms, scratch.data());
      if (of_set.levels) {
        centre_choices(of_set, {&z_(span.first, 0), span.count, width}, terms);
      } else if (terms.spreads > 0) {
        weigh_by_variance(of_set, terms);
      }
      for (Index i = 0, row = span.first; i < span.count; ++i, ++row) {
        double* const z = z_.data() + row * width;
        terms.write_centred(z, z);
        leverage_[row] = terms.weight[i] * kernels.dot(z, z, width);
        residual_[row] = sets_.weight_of(set) * terms.residual[i];
      }
      const double total = slice(leverage_, span).sum();
      if (total > 0) slice(leverage_, span) *= sets_.weight_of(set) * std::max(trace, 0.0) / total;
    }
  });
}

RowShares ConditionalShares::rows(Span tile, RowMatrix&) const {
  const Tile z = tile_at(z_, tile);
  const TileArray score = slice(residual_, tile), leverage = slice(leverage_, tile);
  return {z, score, score.square(), leverage, z, leverage};
}

std::unique_ptr<ClusterShares> ConditionalShares::by_cluster(const Clusters& clusters) const {
  return std::make_unique<ConditionalClusterShares>(*this, clusters);
}

}  // namespace steadfit

#include "models/conditional/cluster_peaks.hpp"

#include <set>

#include "models/conditional/local_set.hpp"
#include "models/glm/level_peaks.hpp"
#include "solve/tuning.hpp"

namespace steadfit {
namespace {

using LevelCluster = std::vector<int>;  // positions among the layout's levels, which ascend

// Logistic rows that respond to a cluster's shift as its sets do.
struct EquivalentRows {
  std::vector<double> log_odds, weight;
  double information = 0;

  // A set's number of cases within the cluster is a sum of independent trials. Where it is nearly
  // certain, two matter: one that may add a case, and one that may take one away. Their chances
  // follow from the number's variance, and from how far its mean is from a whole number.
  void add(double residual, double variance, double set_weight) {
    constexpr double kRounding = 1e-9;
    const double difference = -std::remainder(residual, 1);
    const double spread = 2 * variance + square(difference);
    const double sum = spread / (1 + std::sqrt(std::max(0.0, 1 - spread)));
    information += set_weight * variance;
    for (const double side : {1, -1}) {
      const double chance = (sum + side * difference) / 2;
      if (!(chance > kRounding * sum && chance < 1)) continue;
      log_odds.push_back(side * std::log(chance / (1 - chance)));
      weight.push_back(set_weight);
    }
  }
};

class ClusterScan {
 public:
  ClusterScan(const Conditional& model, const LevelLayout& layout, const Vector& theta)
      : sets_(model.sets()),
        design_(model.design()),
        entries_(design_.sparse()->entries()),
        levels_(layout.levels),
        eta_(sets_.grouping.rows()),
        sets_of_level_(levels_.size()) {
    model.predict(padded(theta), {0, eta_.size()}, eta_);
    Indices level_of = Indices::Constant(design_.cols(), -1);
    for (int g = 0; g < levels_.size(); ++g) level_of[levels_[g]] = g;
    for (int set = 0; set < sets_.grouping.count(); ++set) {
      const Span rows = sets_.grouping[set];
      for (Index k = entries_.first[rows.first]; k < entries_.first[rows.end()]; ++k) {
        if (const int g = level_of[entries_.column[k]]; g >= 0) sets_of_level_[g].push_back(set);
      }
    }
  }

  // Each single level, and the clusters that come apart where two rows of a set are hard to
  // compare.
  std::set<LevelCluster> loose_clusters(const Matrix& covariance) const {
    std::set<LevelCluster> clusters;
    for (int g = 0; g < levels_.size(); ++g) clusters.insert({g});
    SetEvaluator terms_of;
    LocalSet local(design_);
    for (Index set = 0; set < sets_.grouping.count(); ++set) {
      if (set % kTileRows == 0) checkpoint();
      const Span rows = sets_.grouping[set];
      const SetTerms& terms =
          terms_of(sets_.with(set, local.read(rows), eta_), Derivatives::kScore);
      Index heaviest;
      terms.weight.head(rows.count).maxCoeff(&heaviest);
      for (Index row = rows.first; row < rows.end(); ++row) {
        const auto compared = [&, other = rows.first + heaviest](const auto& value_of) {
          double difference = 0;
          entries_.for_each(row, [&](int j, double x) { difference += x * value_of(j); });
          entries_.for_each(other, [&](int j, double x) { difference -= x * value_of(j); });
          return difference;
        };
        // How a parameter follows the difference of the two rows.
        const auto follows = [&](int k) {
          return compared([&](int j) { return covariance(k, j); });
        };
        if (compared(follows) > tuning::kClusterVariance) clusters.insert(far_half(follows));
      }
    }
    return clusters;
  }

  Vector shift_of(const LevelCluster& cluster) const {
    Vector shift = Vector::Zero(design_.cols());
    for (const int g : cluster) shift[levels_[g]] = 1;
    return shift;
  }

  // Nothing if the sets hold the cluster too firmly for another peak.
  std::optional<EquivalentRows> rows_of(const LevelCluster& cluster) {
    const Vector member = shift_of(cluster);
    std::vector<bool> seen(sets_.grouping.count());
    EquivalentRows equivalent;
    for (const int g : cluster) {
      for (const int set : sets_of_level_[g]) {
        if (seen[set]) continue;
        seen[set] = true;
        const Span rows = sets_.grouping[set];
        moves_.setZero(rows.count, kLanes);
        for (Index i = 0; i < rows.count; ++i) {
          entries_.for_each(rows.first + i, [&](int j, double) { moves_(i, 0) += member[j]; });
        }
        if (moves_.col(0).minCoeff() == moves_.col(0).maxCoeff()) continue;
        along_.add(sets_.with(set, top_rows(moves_, rows.count), eta_), 1);
        const SetSums sums = along_.take();
        equivalent.add(sums.score[0], sums.gram(0, 0), sets_.weight_of(set));
        if (equivalent.information > tuning::kHeaviestCluster) return std::nullopt;
      }
    }
    return equivalent;
  }

 private:
  // The levels that move at least half as far from the reference level as any does.
  template <class Move>
  LevelCluster far_half(const Move& move_of) const {
    const Vector moves = levels_.unaryExpr(move_of);
    const double middle = (std::min(0.0, moves.minCoeff()) + std::max(0.0, moves.maxCoeff())) / 2;
    LevelCluster cluster;
    for (int g = 0; g < moves.size(); ++g) {
      if ((moves[g] > middle) == (middle > 0)) cluster.push_back(g);
    }
    return cluster;
  }

  const MatchedSets& sets_;
  const Design& design_;
  const SparseRows& entries_;
  const Indices& levels_;
  Vector eta_;
  std::vector<std::vector<int>> sets_of_level_;
  RowMatrix moves_;  // of a set's rows, in the first column
  SetExpansion along_{1, Derivatives::kInformation};
};

}  // namespace

std::vector<LevelPeak> cluster_peaks(const Conditional& model, const LevelLayout& layout,
                                     const Vector& theta, const Matrix& covariance,
                                     double penalty) {
  ClusterScan scan(model, layout, theta);
  std::vector<LevelPeak> peaks;
  for (const LevelCluster& cluster : scan.loose_clusters(covariance)) {
    checkpoint();
    const std::optional<EquivalentRows> rows = scan.rows_of(cluster);
    const Index count = rows ? rows->weight.size() : 0;
    if (count < 2) continue;
    const GlmOutcome outcome{&family_named("binomial", "logit"),
                             Vector::Zero(count),
                             Vector::Map(rows->weight.data(), count),
                             {},
                             false};
    const std::size_t before = peaks.size();
    add_level_peaks(cluster[0], Vector::Map(rows->log_odds.data(), count), outcome, penalty, peaks);
    for (std::size_t k = before; k < peaks.size(); ++k) {
      peaks[k].direction = scan.shift_of(cluster);
    }
  }
  return peaks;
}

}  // namespace steadfit

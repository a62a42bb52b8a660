#include "inference/sandwich_absorbed.hpp"

#include <optional>

#include "base/linalg.hpp"
#include "inference/absorbed_overlap.hpp"

namespace steadfit {
namespace {

// Beyond these sizes the sum over pairs of clusters is costly. It gives way to its upper bound if
// that is within kFreedomError of the lower in 1 / df, which moves a 95% limit by 2e-5 errors.
constexpr Index kRowsAlwaysPaired = 20000, kLevelsAlwaysPaired = 500;
constexpr double kFreedomError = 1e-5;

// The rows that are in groups: √w z, and the residual that makes the score with it.
struct ScaledRows {
  explicit ScaledRows(const AbsorbedEffects& effects) {
    const Design& design = effects.within.model().design();
    const Vector& weight = effects.projection.weight();
    if (design.sparse()) require_room_for_dense(design.rows(), design.cols());
    z = allocate<RowMatrix>(weight.size(), design.width());
    residual = allocate<Vector>(weight.size());
    const Chunks chunks(weight.size(), design.width());
    parallel_for(chunks.size(), gram_pass_time(z.rows(), z.cols()), [&](Index c, int) {
      RowMatrix scratch(kTileRows, z.cols());
      for_each_tile(chunks[c], [&](Span tile) {
        const RowShares rows = effects.within.rows(tile, scratch);
        const TileArray root = slice(weight, tile).sqrt();
        z.middleRows(tile.first, tile.count) = root.matrix().asDiagonal() * rows.direction;
        slice(residual, tile) = rows.score / root;
      });
    });
  }

  RowMatrix z;
  Vector residual;
};

// Sums over clusters, with a row for each block of contrasts. With a_g the adjusted contrasts,
// P_gg = a_gᵀa_g − Ω_gg, and the variance of the meat is `own` plus the sum of Overlap.
struct OwnTerms {
  OwnTerms() = default;
  OwnTerms(Index blocks, Index block)
      : mean(RowMatrix::Zero(blocks, block * block)),
        own(Vector::Zero(blocks)),
        least(own),
        most(own) {}

  // The rows are those of a_gᵀ and (H a_g)ᵀ.
  void add(const RowMatrix& adjusted, const RowMatrix& projected, Index block) {
    for (Index k = 0; k < mean.rows(); ++k) {
      double trace = 0, leaked_trace = 0;
      for (Index a = 0; a < block; ++a) {
        const auto contrast = adjusted.row(k * block + a);
        for (Index b = 0; b < block; ++b) {
          const double leaked = dot(contrast, projected.row(k * block + b));
          const double covariance = dot(contrast, adjusted.row(k * block + b)) - leaked;
          mean(k, a * block + b) += covariance;
          own[k] += square(covariance) - square(leaked);
          if (a == b) trace += covariance, leaked_trace += leaked;
        }
      }
      own[k] += square(trace) - square(leaked_trace);
      least[k] += 2 * square(trace);
      most[k] += 2 * trace * (trace + leaked_trace);
    }
  }

  void operator+=(const OwnTerms& other) {
    mean += other.mean;
    own += other.own;
    least += other.least;
    most += other.most;
    blind.insert(blind.end(), other.blind.begin(), other.blind.end());
  }

  RowMatrix mean;
  Vector own;
  Vector least, most;  // bounds on the variance, for blocks of one
  std::vector<Vector> blind;
};

}  // namespace

bool lie_within_clusters(const AbsorbedEffects& effects, const Clusters& clusters) {
  const Factors& factors = effects.projection.factors();
  for (Index group = 0; group < factors.grouping().count(); ++group) {
    const auto of_rows = slice(clusters.of_row, factors.grouping()[group]);
    if ((of_rows != of_rows[0]).any()) return false;
  }
  constexpr int kUnseen = -1;
  std::vector<int> cluster_of_level(factors.levels(), kUnseen);
  for (Index row = 0; row < factors.rows(); ++row) {
    for (Index way = 0; way < factors.ways(); ++way) {
      const int own = clusters.of_row[row];
      const int before = std::exchange(cluster_of_level[factors.levels_of(row)[way]], own);
      if (before != kUnseen && before != own) return false;
    }
  }
  return true;
}

ClusterMeat absorbed_cluster_meat(const AbsorbedEffects& effects, const Clusters& clusters,
                                  double power, const RowMatrix& contrasts, Index block) {
  const FactorProjection& projection = effects.projection;
  const ScaledRows rows(effects);
  const Index columns = contrasts.cols(), width = rows.z.cols(), count = contrasts.rows();
  const RowMatrix padded_contrasts = padded(Matrix(contrasts));
  const Buckets members = counting_sort(first_integers(rows.z.rows()), clusters.count,
                                        [&](int row) { return clusters.of_row[row]; });
  projection.inverse();  // here, all threads can share the work

  ClusterMeat result;
  result.scores.setZero(clusters.count, width);
  auto adjusted = allocate<RowMatrix>(rows.z.rows(), width);
  constexpr Index kMostParts = 32;
  const Index parts = std::min(kMostParts, clusters.count);
  const double time = 30 * gram_pass_time(rows.z.rows(), width);
  const OwnTerms terms = parallel_sum(parts, time, [&](Index part, int) {
    OwnTerms sums(count / block, block);
    AbsorbedBlock hat(projection, rows.z);
    RowMatrix transposed, along, projected;
    const auto along_contrasts = [&](const RowMatrix& basis, RowMatrix& out) {
      transposed.setZero(width, padded_width(basis.rows()));
      transposed.leftCols(basis.rows()) = basis.transpose();
      set_product(padded_contrasts, transposed, out);
    };
    for (Index g = part * clusters.count / parts; g < (part + 1) * clusters.count / parts; ++g) {
      const int* const own = members.items.data() + members.first[g];
      const Index size = members.first[g + 1] - members.first[g];
      if (size == 0) continue;
      hat.set_rows(own, size);
      const RowMatrix& basis = hat.adjusted(power, sums.blind);
      for (Index i = 0; i < size; ++i) {
        std::copy_n(&basis(i, 0), width, &adjusted(own[i], 0));
        kernels.add_scaled(rows.residual[own[i]], &basis(i, 0), width, &result.scores(g, 0));
      }
      if (size > kTileRows || g % kTileRows == 0) checkpoint();
      if (count == 0) continue;
      along_contrasts(basis, along);
      along_contrasts(hat.image(), projected);
      sums.add(along, projected, block);
    }
    return sums;
  });

  const auto scores = result.scores.leftCols(columns);
  result.meat.value = product(scores.transpose(), scores);
  for (const Vector& direction : terms.blind) result.meat.blind.push_back(direction.head(columns));
  result.mean = terms.mean;
  result.variance = terms.most;
  const bool is_costly =
      rows.z.rows() > kRowsAlwaysPaired || projection.factors().levels() > kLevelsAlwaysPaired;
  std::optional<Overlap> overlap;
  for (Index k = 0; k < count / block; ++k) {
    const double doubt = (terms.most[k] - terms.least[k]) / 2;
    if (is_costly && block == 1 && doubt < kFreedomError * square(terms.mean(k, 0))) continue;
    if (!overlap) overlap.emplace(projection, rows.z, members, clusters.count, adjusted);
    result.variance[k] = terms.own[k] + overlap->sum(tile_at(padded_contrasts, {k * block, block}));
  }
  return result;
}

}  // namespace steadfit

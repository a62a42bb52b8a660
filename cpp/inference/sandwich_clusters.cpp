#include "inference/sandwich_clusters.hpp"

#include "base/memory.hpp"
#include "inference/sandwich_absorbed.hpp"
#include "inference/sandwich_adjustment.hpp"
#include "inference/sandwich_pairs.hpp"
#include "inference/sandwich_quartic.hpp"

namespace steadfit {
namespace {

template <class Sum>
double pair_variance(const Sum& sum) {
  return sum.squaredNorm() + sum.cwiseProduct(sum.transpose()).sum();
}

// The mean and variance of the meat along blocks of contrasts. Clusters arrive in waves: threads
// record one wave in any order, and it is then added in a fixed one.
//
// The sum over pairs of clusters is Σ ‖T‖² + tr(T²) over pairs (a, b) of contrasts, where
// T = Σ_g t_ga t_gbᵀ. That counts t_g t_gᵀ in place of P_gg, which each cluster puts right.
class Moments {
 public:
  Moments(Index contrasts, Index block, Index width, Index clusters, bool is_partition)
      : block_(block),
        blocks_(contrasts / block),
        width_(width),
        clusters_(clusters),
        is_partition_(is_partition) {
    for (Index a = 0; a < contrasts; ++a) {
      for (Index b = a - a % block; b <= a; ++b) pairs_.push_back({a, b, {}, 0});
    }
    // With few clusters it takes less memory to keep every t than every T.
    constexpr Index kCachedValues = 1 << 19, kFewest = 64, kMost = 8192;
    wave_ = std::clamp(kCachedValues / std::max<Index>(1, contrasts * width), kFewest, kMost);
    if (clusters <= wave_ || clusters * contrasts <= Index(pairs_.size()) * width) wave_ = clusters;
    t_.resize(contrasts * wave_, width);
    own_.resize(wave_, contrasts * block + blocks_);
    total_.setZero(own_.cols());
  }

  Index wave() const { return wave_; }

  void record(Index slot, const Adjustment& cluster) {
    const RowMatrix& t = cluster.leak();
    double* own = own_.data() + slot * own_.cols();
    for (Index first = 0; first < blocks_ * block_; first += block_) {
      double squares = 0, trace = 0, leaked_trace = 0;
      for (Index a = first; a < first + block_; ++a) {
        std::copy_n(&t(a, 0), width_, &t_(a * wave_ + slot, 0));
        for (Index b = first; b < first + block_; ++b) {
          const double leaked = dot(t.row(a), t.row(b));
          const double covariance = *own++ = cluster.spread(a, b) - leaked;
          squares += square(covariance) - square(leaked);
          if (a != b) continue;
          trace += covariance;
          leaked_trace += leaked;
        }
      }
      *own++ = squares + square(trace) - square(leaked_trace);
    }
  }

  void add(Span wave) {
    for (Index slot = 0; slot < wave.count; ++slot) total_ += own_.row(slot);
    const double time = 2 * pairs_.size() * gram_pass_time(wave.count, width_);
    parallel_for(pairs_.size(), time, [&](Index k, int) {
      Pair& pair = pairs_[k];
      if (wave.first == 0) pair.sum.setZero(width_, width_);
      for_each_tile({0, wave.count}, [&](Span tile) {
        const Tile left = tile_at(t_, {pair.a * wave_ + tile.first, tile.count});
        if (pair.a == pair.b) return add_gram(left, TileArray::Ones(tile.count), pair.sum);
        add_inner_product(left, tile_at(t_, {pair.b * wave_ + tile.first, tile.count}), pair.sum);
      });
      if (wave.end() < clusters_) return;
      if (pair.a == pair.b) pair.sum.triangularView<Eigen::StrictlyUpper>() = pair.sum.transpose();
      if (!is_partition_) pair.variance = pair_variance(RowMatrix(std::move(pair.sum)));
    });
  }

  void write(ClusterMeat& result) const {
    const Tile totals(total_.data(), blocks_, block_ * block_ + 1);
    result.mean = totals.leftCols(block_ * block_);
    result.variance = totals.rightCols<1>();
    for (const Pair& pair : pairs_) {
      result.variance[pair.a / block_] += (pair.a == pair.b ? 1 : 2) * pair.variance;
    }
    result.pair_sums.resize(is_partition_ ? pairs_.size() : 0, width_ * width_);
    for (Index k = 0; k < result.pair_sums.rows(); ++k) {
      std::copy_n(pairs_[k].sum.data(), width_ * width_, &result.pair_sums(k, 0));
    }
  }

 private:
  struct Pair {
    Index a, b;
    RowMatrix sum;  // T
    double variance;
  };

  const Index block_, blocks_, width_, clusters_;
  const bool is_partition_;
  Index wave_;
  std::vector<Pair> pairs_;
  RowMatrix t_;    // for each contrast in turn, a row for each cluster of the wave
  RowMatrix own_;  // for each cluster of the wave and each block: P_gg, then its correction
  Eigen::RowVectorXd total_;
};

Matrix sum_of_squares(const RowMatrix& scores, Index columns) {
  const Index width = scores.cols();
  const Chunks chunks(scores.rows(), width);
  const auto sum_chunk = [&](Index c, int) {
    RowMatrix gram = RowMatrix::Zero(columns, width);
    for_each_tile(chunks[c], [&](Span tile) {
      add_gram(tile_at(scores, tile), TileArray::Ones(tile.count), gram);
    });
    return gram;
  };
  const double time = gram_pass_time(scores.rows(), width);
  return symmetric(parallel_sum(chunks.size(), time, sum_chunk));
}

ClusterMeat meat_and_moments(const Shares& shares, const Clusters& clusters, double power,
                             const RowMatrix& contrasts, Index block, bool is_partition = false) {
  const Model& model = shares.model();
  const Index width = model.width(), count = contrasts.rows();
  if (model.design().sparse()) require_room_for_dense(clusters.count, model.size());
  RowMatrix padded_contrasts = RowMatrix::Zero(padded_width(count), width);
  padded_contrasts.topLeftCorner(count, model.size()) = contrasts;
  const std::unique_ptr<ClusterShares> source = shares.by_cluster(clusters);
  Moments moments(count, block, width, clusters.count, is_partition);
  ClusterMeat result;
  result.scores = allocate<RowMatrix>(clusters.count, width);
  const double time_each = 3 * gram_pass_time(model.rows() / clusters.count + 2 * count, width);

  for (Index first = 0; first < clusters.count; first += moments.wave()) {
    const Span wave{first, std::min(moments.wave(), clusters.count - first)};
    source->prepare(wave);
    constexpr Index kMostParts = 32;
    const Index parts = std::min(kMostParts, wave.count);
    std::vector<std::vector<Vector>> blind(parts);
    parallel_for(parts, time_each * wave.count, [&](Index part, int) {
      ClusterShare share;
      Adjustment adjustment(power, padded_contrasts);
      const Index end = (part + 1) * wave.count / parts;
      for (Index slot = part * wave.count / parts; slot < end; ++slot) {
        source->read(first + slot, share);
        adjustment.apply(share, blind[part]);
        result.scores.row(first + slot) = share.score;
        if (count > 0) moments.record(slot, adjustment);
      }
      checkpoint();
    });
    moments.add(wave);
    for (const std::vector<Vector>& found : blind) {
      for (const Vector& vector : found) result.meat.blind.push_back(vector.head(model.size()));
    }
  }
  result.meat.value = sum_of_squares(result.scores, model.size());
  moments.write(result);
  return result;
}

// The meat of the last `size` parameters. Whitening is triangular, so that is a corner.
ClusterMeat last_part(const Shares& whole, Index size, const Clusters& clusters, double power,
                      const RowMatrix& contrasts, Index block) {
  const Index first = whole.model().size() - size;
  RowMatrix wide = RowMatrix::Zero(contrasts.rows(), first + size);
  wide.rightCols(size) = contrasts;
  ClusterMeat result = cluster_meat(whole, clusters, power, wide, block);
  result.meat.value = result.meat.value.bottomRightCorner(size, size).eval();
  result.scores = padded(Matrix(result.scores.middleCols(first, size)));
  for (const Vector& direction : std::exchange(result.meat.blind, {})) {
    const auto part = direction.tail(size);
    if (part.squaredNorm() > 1 - kWholeShare) result.meat.blind.push_back(part);
  }
  return result;
}

}  // namespace

ClusterMeat cluster_meat(const Shares& shares, const Clusters& clusters, double power,
                         const RowMatrix& contrasts, Index block) {
  if (const Shares* const whole = shares.with_nuisance()) {
    return last_part(*whole, shares.model().size(), clusters, power, contrasts, block);
  }
  const AbsorbedEffects* const effects = shares.absorbed();
  if (effects && power > 0 && !lie_within_clusters(*effects, clusters)) {
    return absorbed_cluster_meat(*effects, clusters, power, contrasts, block);
  }
  if (block == 1 && quartic_pays(clusters, contrasts)) {
    ClusterMeat result = meat_and_moments(shares, clusters, power, contrasts.topRows(0), 1);
    if (set_moments_by_quartic(shares, clusters, power, contrasts, result)) return result;
  }
  if (block == 1 || block != contrasts.rows() || !pairs_of_clusters_pay(shares, clusters, block)) {
    return meat_and_moments(shares, clusters, power, contrasts, block);
  }
  ClusterMeat result = meat_and_moments(shares, clusters, power, contrasts.topRows(0), 1);
  set_moments_by_pairs(shares, clusters, power, contrasts, result);
  return result;
}

ClusterMeat partition_cluster_meat(const Shares& shares, const Clusters& clusters, double power,
                                   const RowMatrix& contrasts, Index block) {
  return meat_and_moments(shares, clusters, power, contrasts, block, true);
}

Vector variance_of_pairs(const RowMatrix& pair_sums, Index block) {
  const Index width = std::lround(std::sqrt(double(pair_sums.cols())));
  Vector variance = Vector::Zero(pair_sums.rows() / (block * (block + 1) / 2));
  for (Index a = 0, k = 0; a < variance.size() * block; ++a) {
    for (Index b = a - a % block; b <= a; ++b) {
      variance[a / block] +=
          (a == b ? 1 : 2) * pair_variance(RowMatrix::Map(&pair_sums(k++, 0), width, width));
    }
  }
  return variance;
}

}  // namespace steadfit

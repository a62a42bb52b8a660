#include "inference/sandwich_pairs.hpp"

#include "base/counting_sort.hpp"
#include "base/factors.hpp"
#include "base/sparse_columns.hpp"
#include "inference/sandwich_adjustment.hpp"

namespace steadfit {
namespace {

// The rows of a panel stay in cache while every earlier cluster meets them.
constexpr Index kPanelRows = 128;

// The columns of the design that each cluster's rows touch. F and W are combinations of the rows,
// so before whitening they are 0 in all others.
class TouchedColumns {
 public:
  TouchedColumns(const Shares& shares, const Clusters& clusters)
      : sparse_(shares.sparse_root() ? column_shares(shares).model().design().sparse() : nullptr),
        size_(shares.model().size()),
        members_(counting_sort(first_integers(clusters.of_row.size()), clusters.count,
                               [&](int row) { return clusters.of_row[row]; })),
        tally_(size_) {}

  Index rows(Index cluster) const { return members_.first[cluster + 1] - members_.first[cluster]; }

  const std::vector<int>& of(Index cluster) {
    tally_.clear();
    for (int j = 0; j < size_ && !sparse_; ++j) tally_.place_of(j);
    if (!sparse_) return tally_.levels;
    for (const int j : sparse_->dense_columns()) tally_.place_of(j);
    for (Index k = members_.first[cluster]; k < members_.first[cluster + 1]; ++k) {
      sparse_->entries().for_each(members_.items[k], [&](int j, double) { tally_.place_of(j); });
    }
    return tally_.levels;
  }

 private:
  const SparseColumns* sparse_;
  const Index size_;
  const Buckets members_;
  LevelTally tally_;
};

// F_g F_hᵀ is (F_g rootᵀ)(F_h root⁻¹)ᵀ, and A_g A_hᵀ is (A_g C rootᵀ)(W_h root⁻¹)ᵀ.
struct PairedCluster {
  Index rows;
  std::vector<int> columns;
  RowMatrix right_f, right_w;  // a padded row for each of those columns
  RowMatrix left_f, left_a;    // a padded row for each of its rows
};

// For a padded b.
RowMatrix times(const MatrixView& a, const RowMatrix& b) {
  RowMatrix out(a.rows, b.cols());
  kernels.set_product(a, raw_rows(b), out.data(), b.cols());
  return out;
}

RowMatrix rows_of(const RowMatrix& all, const std::vector<int>& list) {
  RowMatrix some(list.size(), all.cols());
  kernels.gather_rows(raw_rows(all), list.data(), some.rows(), some.data());
  return some;
}

void make_factored(ClusterShare& share) {
  if (std::exchange(share.factored, true)) return;
  const auto [values, vectors] = symmetric_spectrum(share.information);
  share.information = values.cwiseMax(0).cwiseSqrt().asDiagonal() * vectors.transpose();
}

// tr(N²) + tr(N)²
double pair_variance(const double* n, Index size, Index stride) {
  double trace = 0, squares = 0;
  for (Index i = 0; i < size; ++i) {
    double below = 0;
    for (Index j = 0; j < i; ++j) below += n[i * stride + j] * n[j * stride + i];
    trace += n[i * stride + i];
    squares += 2 * below + square(n[i * stride + i]);
  }
  return squares + square(trace);
}

// Over the pairs in which the later cluster is one of these.
double panel_variance(const std::vector<PairedCluster>& all, Span panel) {
  const Index width = all.front().left_f.cols();
  std::vector<Index> first{0};
  for (Index g = panel.first; g < panel.end(); ++g) first.push_back(first.back() + all[g].rows);
  const Index rows = first.back(), height = padded_width(rows);
  RowMatrix left_f = RowMatrix::Zero(width, height), left_a = left_f, gathered(width, height);
  for (Index k = 0; k < panel.count; ++k) {
    const PairedCluster& own = all[panel.first + k];
    left_f.middleCols(first[k], own.rows) = own.left_f.transpose();
    left_a.middleCols(first[k], own.rows) = own.left_a.transpose();
  }
  Vector hat(height * width), overlap(height * width), n(width * width);
  double total = 0;
  for (Index h = 0; h < panel.end(); ++h) {
    const PairedCluster& other = all[h];
    const Index stride = other.right_f.cols();
    const auto multiply = [&](const RowMatrix& left, const RowMatrix& right, Vector& out) {
      kernels.gather_rows(raw_rows(left), other.columns.data(), right.rows(), gathered.data());
      kernels.set_product({gathered.data(), rows, 1, height}, raw_rows(right), out.data(), stride);
    };
    multiply(left_f, other.right_f, hat);
    multiply(left_a, other.right_w, overlap);
    for (Index g = std::max(h, panel.first); g < panel.end(); ++g) {
      const Index at = first[g - panel.first] * stride;
      kernels.set_product({overlap.data() + at, stride, 1, stride},
                          {hat.data() + at, all[g].rows, stride}, n.data(), stride);
      if (g == h) n.head(other.rows * stride) -= overlap.segment(at, other.rows * stride);
      total += (g == h ? 1 : 2) * pair_variance(n.data(), other.rows, stride);
    }
    if (h % kTileRows == 0) checkpoint();
  }
  return total;
}

}  // namespace

bool pairs_of_clusters_pay(const Shares& shares, const Clusters& clusters, Index contrasts) {
  constexpr double kMostValues = 1 << 25, kLeastSaved = 1e7;
  if (!shares.has_rank_one_rows()) return false;
  TouchedColumns touched(shares, clusters);
  const double width = double(shares.model().width());
  double rows = 0, for_each_row = 0;
  for (Index g = 0; g < clusters.count; ++g) {
    const double own = std::min(width, double(padded_width(touched.rows(g))));
    rows += own;
    for_each_row += own * (own + 2 * touched.of(g).size());
  }
  const double by_contrasts = square(double(contrasts) * width) * clusters.count;
  return rows * width < kMostValues && 2 * rows * for_each_row + kLeastSaved < by_contrasts;
}

void set_moments_by_pairs(const Shares& shares, const Clusters& clusters, double power,
                          const RowMatrix& contrasts, ClusterMeat& result) {
  const Index size = shares.model().size(), count = contrasts.rows();
  const Matrix root = shares.sparse_root() ? *shares.sparse_root() : Matrix::Identity(size, size);
  const Matrix to_contrasts = product(root, contrasts.transpose());
  const RowMatrix to_columns = padded(Matrix(upper_inverse(root).transpose())),
                  covariance = padded(times_own_transpose(root)),
                  tested = padded(product(to_contrasts, to_contrasts.transpose()));

  const std::unique_ptr<ClusterShares> source = shares.by_cluster(clusters);
  source->prepare({0, clusters.count});
  TouchedColumns touched(shares, clusters);
  const RowMatrix no_contrasts(0, shares.model().width());
  Adjustment adjustment(power, no_contrasts);
  std::vector<PairedCluster> all;
  std::vector<Span> panels;
  Matrix mean = Matrix::Zero(size, size);  // Σ Wᵀ(1 − F Fᵀ) W, before whitening
  ClusterShare share;
  std::vector<Vector> blind;
  for (Index g = 0, filled = kPanelRows; g < clusters.count; ++g) {
    checkpoint();
    source->read(g, share);
    const Index rows = share.factored ? touched.rows(g) : share.information.rows();
    if (rows == 0) continue;
    make_factored(share);
    adjustment.apply(share, blind);
    const std::vector<int>& columns = touched.of(g);
    const RowMatrix transposed = share.information.transpose();
    const RowMatrix f = times(rows_of(to_columns, columns), transposed);
    const RowMatrix w = power > 0 ? times(f, adjustment.factor()) : f;
    const RowMatrix kept = w - times(w, times(share.information, transposed));
    mean(columns, columns) += product(w, kept.transpose());

    if (filled >= kPanelRows) panels.push_back({Index(all.size()), filled = 0});
    ++panels.back().count;
    filled += rows;
    all.push_back({rows, columns, f, w,
                   times(f.leftCols(rows).transpose(), rows_of(covariance, columns)),
                   times(w.leftCols(rows).transpose(), rows_of(tested, columns))});
  }
  result.mean =
      product(to_contrasts.transpose(), product(mean, to_contrasts)).reshaped(1, count * count);
  const double time = 200.0 * all.size() * all.size();
  const double variance = parallel_sum(
      panels.size(), time, [&](Index k, int) { return panel_variance(all, panels[k]); });
  result.variance.setConstant(1, variance);
}

}  // namespace steadfit

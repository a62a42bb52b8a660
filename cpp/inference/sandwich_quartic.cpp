#include "inference/sandwich_quartic.hpp"

#include <optional>

#include "inference/sandwich_adjustment.hpp"

namespace steadfit {
namespace {

// A cluster that all but determines some direction has a vast M_g there. The rounding errors of
// its fourth power would swamp the contrasts that avoid that direction.
constexpr double kLargestSquaredLeak = 100;
// Some models pass over all their rows to prepare any clusters.
constexpr Index kPrepared = 128 * kTileRows;

Index triangle_size(Index size) { return size * (size + 1) / 2; }

// The place of (a, b) in a lower triangle, row by row.
Index triangle_place(Index a, Index b) { return triangle_size(std::max(a, b)) + std::min(a, b); }

// Calls body(a, b, their place, how often a symmetric matrix has that entry).
template <class Body>
void for_each_in_triangle(Index size, const Body& body) {
  for (Index a = 0, k = 0; a < size; ++a) {
    for (Index b = 0; b <= a; ++b) body(a, b, k++, a == b ? 1.0 : 2.0);
  }
}

// In u, the lower triangle of c cᵀ: the mean is meanᵀu, and the variance uᵀ variance u.
struct MomentForms {
  Vector mean;
  Matrix variance;
};

// The map from u to the triangle of Σ M c cᵀ M, from the sum of the squares of M's triangle.
Matrix overlap_map(const Matrix& squares, Index size) {
  Matrix map(squares.rows(), squares.rows());
  for_each_in_triangle(size, [&](Index a, Index b, Index column, double given) {
    for_each_in_triangle(size, [&](Index i, Index j, Index row, double found) {
      const double both = squares(triangle_place(i, a), triangle_place(j, b)) +
                          squares(triangle_place(i, b), triangle_place(j, a));
      map(row, column) = std::sqrt(found) * given * both / 2;
    });
  });
  return map;
}

std::optional<MomentForms> moment_forms(const Shares& shares, const Clusters& clusters,
                                        double power) {
  const Index size = shares.model().size(), width = shares.model().width();
  const Index count = triangle_size(size);
  const RowMatrix axes = RowMatrix::Identity(width, width);
  const std::unique_ptr<ClusterShares> source = shares.by_cluster(clusters);
  Adjustment adjustment(power, axes);
  ClusterShare share;
  std::vector<Vector> blind;
  // A row for each cluster of a tile: the forms of P_gg and of ‖t_g‖², and M_g's triangle.
  RowMatrix own = RowMatrix::Zero(kTileRows, padded_width(count)), leaked = own, leak = own;
  RowMatrix corrections = RowMatrix::Zero(count, own.cols()), squares = corrections;
  Vector mean = Vector::Zero(own.cols());
  for (Index first = 0; first < clusters.count; first += kTileRows) {
    const Span tile{first, std::min(kTileRows, clusters.count - first)};
    checkpoint();
    if (first % kPrepared == 0)
      source->prepare({first, std::min(kPrepared, clusters.count - first)});
    for (Index g = 0; g < tile.count; ++g) {
      source->read(first + g, share);
      adjustment.apply(share, blind);
      const RowMatrix& m = adjustment.leak();
      if (dot(m, m) > kLargestSquaredLeak) return std::nullopt;
      for_each_in_triangle(size, [&](Index a, Index b, Index k, double times) {
        leaked(g, k) = times * dot(m.row(a), m.row(b));
        own(g, k) = times * adjustment.spread(a, b) - leaked(g, k);
        leak(g, k) = m(a, b);
      });
    }
    const TileArray ones = TileArray::Ones(tile.count);
    add_rows(top_rows(own, tile.count), ones, mean);
    add_gram(top_rows(own, tile.count), ones, corrections);
    add_gram(top_rows(leaked, tile.count), -ones, corrections);
    add_gram(top_rows(leak, tile.count), ones, squares);
  }
  const Matrix map = overlap_map(symmetric(squares), size);
  return MomentForms{mean, 2 * (symmetric(corrections) + product(map.transpose(), map))};
}

}  // namespace

// The costs are in multiplications.
bool quartic_pays(const Clusters& clusters, const RowMatrix& contrasts) {
  constexpr double kMostTerms = 2000;  // its matrices then take 32 MB each
  const double terms = double(triangle_size(contrasts.cols())), count = double(contrasts.rows());
  const double one_by_one = count * clusters.count * (400 + 6 * terms);
  return count > contrasts.cols() && terms < kMostTerms &&
         square(terms) * (count / 2 + 2 * clusters.count + terms) < one_by_one;
}

bool set_moments_by_quartic(const Shares& shares, const Clusters& clusters, double power,
                            const RowMatrix& contrasts, ClusterMeat& result) {
  const std::optional<MomentForms> forms = moment_forms(shares, clusters, power);
  if (!forms) return false;
  Matrix upper = 2 * Matrix(forms->variance.triangularView<Eigen::StrictlyUpper>());
  upper.diagonal() = forms->variance.diagonal();
  const RowMatrix halved = padded(upper);
  const Index count = contrasts.rows(), width = halved.cols();
  result.mean.resize(count, 1);
  result.variance.resize(count);
  const Chunks chunks(count, 0);
  parallel_for(chunks.size(), gram_pass_time(count, width), [&](Index c, int) {
    RowMatrix products = RowMatrix::Zero(kTileRows, width), scratch(kTileRows, width);
    for_each_tile(chunks[c], [&](Span tile) {
      for (Index i = 0; i < tile.count; ++i) {
        const double* const contrast = &contrasts(tile.first + i, 0);
        for_each_in_triangle(contrasts.cols(), [&](Index a, Index b, Index k, double) {
          products(i, k) = contrast[a] * contrast[b];
        });
      }
      const Tile u = top_rows(products, tile.count);
      result.mean.middleRows(tile.first, tile.count) = multiply(u, forms->mean);
      slice(result.variance, tile) = dot_rows(u, whiten(u, halved, scratch));
    });
  });
  return true;
}

}  // namespace steadfit

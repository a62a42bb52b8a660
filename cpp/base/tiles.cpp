#include "base/tiles.hpp"

#include <algorithm>

#include "base/unroll.hpp"

namespace steadfit {
namespace {

// kLanes rows by this many packs of sums fill three quarters of the registers.
constexpr int kBlockPacks = 3;

// Adds neighbours until each of `count` packs has become one value. Compilers do that for many
// packs at once, which is far cheaper than adding up each pack's own lanes.
template <Index Lanes = kLanes>
void fold(const double* __restrict packs, Index count, double* __restrict out) {
  if constexpr (Lanes == 2) {
    for (Index i = 0; i < count; ++i) out[i] = packs[2 * i] + packs[2 * i + 1];
  } else {
    EIGEN_ALIGN_MAX double halved[kTileRows * Lanes / 2];
    fold<2>(packs, count * Lanes / 2, halved);
    fold<Lanes / 2>(halved, count, out);
  }
}

// out[r] = Σ x[r, j] · y[r, j], where y's rows are `y_stride` apart.
template <bool Prefetches>
[[gnu::flatten]] TileArray dot_each(const Tile& x, const double* y, Index y_stride) {
  const Index rows = x.rows(), width = x.cols();
  if (width == 0) return TileArray::Zero(rows);
  Pack sums[kTileRows];
  in_blocks<6>(width / kLanes, [&](Index pack, auto packs) {
    const double *a = x.data() + pack * kLanes, *b = y + pack * kLanes;
    for (Index i = 0; i < rows; ++i, a += width, b += y_stride) {
      Pack sum = Pack::Zero();
      unroll<decltype(packs)::value>([&](int k) {
        if (Prefetches) prefetch(next_tile(a + k * kLanes, width));
        sum += pack_at(a + k * kLanes) * pack_at(b + k * kLanes);
      });
      if (pack > 0) sum += sums[i];
      sums[i] = sum;
    }
  });
  TileArray out(rows);
  fold(sums[0].data(), rows, out.data());
  return out;
}

// out[f, packs] += Σ_rows factors[row, f] · x[row, packs], for Factors × Packs sums at once.
template <int Factors, int Packs>
[[gnu::flatten]] EIGEN_DONT_INLINE void add_products(const double* factors, Index factor_stride,
                                                     const double* x, Index rows, Index width,
                                                     double* out) {
  // A few sums would each wait on their last addition, so alternate rows get their own.
  constexpr int kSums = Factors * Packs, kWays = kSums <= 4 ? 2 : 1;
  Pack sum[kWays * kSums];
  unroll<kWays * kSums>([&](int k) { sum[k].setZero(); });
  in_blocks<kWays>(rows, [&](Index, auto ways) {
    unroll<decltype(ways)::value>([&](int way) {
      unroll<kSums>([&](int k) {
        sum[way * kSums + k] += factors[k / Packs] * pack_at(x + k % Packs * kLanes);
      });
      x += width;
      factors += factor_stride;
    });
  });
  unroll<kWays * kSums>(
      [&](int k) { pack_at(out + k % kSums / Packs * width + k % Packs * kLanes) += sum[k]; });
}

enum class Keep {
  kProduct,  // x · root
  kSquares,  // one pack for each row, whose lanes sum to the product's squared norm
};

// Packs of columns from `first` on. The root is upper triangular but for `lead` columns of zeros in
// front, so each pack needs its rows only down to its own last column.
template <Keep Kept, int Rows, int Packs>
[[gnu::flatten]] EIGEN_DONT_INLINE void whiten_block(const double* x, const RowMatrix& root,
                                                     Index lead, Index first,
                                                     const double* upcoming, double* out) {
  const Index width = root.cols(), depth = root.rows();
  unroll<Rows * Packs>(
      [&](int s) { prefetch(upcoming + s / Packs * width + first + s % Packs * kLanes); });
  Pack sum[Rows * Packs];
  unroll<Rows * Packs>([&](int s) { sum[s].setZero(); });
  const double* factors = root.data() + first;
  Index k = 0;
  unroll<Packs>([&](int lowest) {
    for (const Index end = std::min(depth, first + (lowest + 1) * kLanes - lead); k < end; ++k) {
      unroll<Rows * Packs>([&](int s) {
        if (s % Packs >= lowest) {
          sum[s] += x[s / Packs * width + k] * pack_at(factors + s % Packs * kLanes);
        }
      });
      factors += width;
    }
  });
  if constexpr (Kept == Keep::kProduct) {
    unroll<Rows * Packs>(
        [&](int s) { pack_at(out + s / Packs * width + first + s % Packs * kLanes) = sum[s]; });
  } else {
    Pack squares[Rows];
    unroll<Rows>([&](int r) { squares[r].setZero(); });
    unroll<Rows * Packs>([&](int s) { squares[s / Packs] += sum[s] * sum[s]; });
    if (first > 0) unroll<Rows>([&](int r) { squares[r] += pack_at(out + r * kLanes); });
    unroll<Rows>([&](int r) { pack_at(out + r * kLanes) = squares[r]; });
  }
}

template <Keep Kept>
void whiten_blocks(const Tile& x, const RowMatrix& root, Index lead, const double* upcoming,
                   double* out) {
  const Index width = x.cols(), out_width = Kept == Keep::kProduct ? width : kLanes;
  in_blocks<kBlockPacks>(width / kLanes, [&](Index pack, auto packs) {
    in_blocks<kLanes>(x.rows(), [&](Index row, auto rows) {
      whiten_block<Kept, decltype(rows)::value, decltype(packs)::value>(
          x.data() + row * width, root, lead, pack * kLanes, upcoming + row * width,
          out + row * out_width);
    });
  });
}

}  // namespace

Vector padded(const Vector& vector) {
  Vector result = Vector::Zero(padded_width(vector.size()));
  result.head(vector.size()) = vector;
  return result;
}

RowMatrix padded(const Matrix& matrix) {
  RowMatrix result = RowMatrix::Zero(matrix.rows(), padded_width(matrix.cols()));
  result.leftCols(matrix.cols()) = matrix;
  return result;
}

TileArray multiply(const Tile& x, const Vector& coefficients) {
  return dot_each<true>(x, coefficients.data(), 0);
}

TileArray dot_rows(const Tile& x, const Tile& y) { return dot_each<false>(x, y.data(), y.cols()); }

TileArray squared_norms(const Tile& x) { return dot_rows(x, x); }

void add_rows(const Tile& x, const TileArray& weight, Vector& sum) {
  in_blocks<8>(x.cols() / kLanes, [&](Index pack, auto packs) {
    add_products<1, decltype(packs)::value>(weight.data(), 1, x.data() + pack * kLanes, x.rows(),
                                            x.cols(), &sum[pack * kLanes]);
  });
}

void add_gram(const Tile& x, const TileArray& weight, RowMatrix& gram, const double* upcoming) {
  if (!upcoming) upcoming = next_tile(x.data(), x.cols());
  const Index rows = x.rows(), width = x.cols();
  const double* const values = x.data();
  Pack weighted[kTileRows];
  in_blocks<kLanes>(gram.rows(), [&](Index j, auto factors) {
    for (Index i = 0; i < rows; ++i) {
      prefetch(upcoming + i * width + j);
      weighted[i] = weight[i] * pack_at(values + i * width + j);
    }
    in_blocks<kBlockPacks>(j / kLanes + 1, [&](Index pack, auto packs) {
      add_products<decltype(factors)::value, decltype(packs)::value>(
          weighted[0].data(), kLanes, values + pack * kLanes, rows, width, &gram(j, pack * kLanes));
    });
  });
}

Matrix symmetric(const RowMatrix& gram) {
  return gram.leftCols(gram.rows()).selfadjointView<Eigen::Lower>();
}

Tile whiten(const Tile& x, const RowMatrix& root, RowMatrix& scratch, const double* upcoming) {
  if (!upcoming) upcoming = next_tile(x.data(), x.cols());
  whiten_blocks<Keep::kProduct>(x, root, 0, upcoming, scratch.data());
  return top_rows(scratch, x.rows());
}

// Padding in front takes the place of the root's shortest columns, not of its longest.
QuadraticForm::QuadraticForm(const Matrix& root)
    : root_(RowMatrix::Zero(root.rows(), padded_width(root.cols()))) {
  root_.rightCols(root.cols()) = root;
}

TileArray QuadraticForm::operator()(const Tile& x) const {
  if (x.cols() == 0) return TileArray::Zero(x.rows());
  Pack squares[kTileRows];
  whiten_blocks<Keep::kSquares>(x, root_, root_.cols() - root_.rows(),
                                next_tile(x.data(), x.cols()), squares[0].data());
  TileArray out(x.rows());
  fold(squares[0].data(), x.rows(), out.data());
  return out;
}

}  // namespace steadfit

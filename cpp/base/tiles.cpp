#include "base/tiles.hpp"

#include <algorithm>

#include "base/unroll.hpp"

namespace steadfit {
namespace {

// out[r] = Σ_j term(row r, j), over the packs j of each row.
template <class Term>
TileArray sum_along_rows(const Tile& x, const Term& term) {
  TileArray out(x.rows());
  const Index width = x.cols();
  in_blocks<4>(x.rows(), [&](Index first, auto size) {
    constexpr int kRows = decltype(size)::value;
    const double* rows = x.data() + first * width;
    Pack sum[kRows];
    unroll<kRows>([&](int r) { sum[r].setZero(); });
    for (Index j = 0; j < width; j += kLanes) {
      unroll<kRows>([&](int r) { sum[r] += term(pack_at(rows + r * width + j), j); });
    }
    unroll<kRows>([&](int r) { out[first + r] = sum[r].sum(); });
  });
  return out;
}

// out[f, packs] += Σ_rows factors[row, f] · x[row, packs], for Factors × Packs sums at once.
template <int Factors, int Packs>
EIGEN_DONT_INLINE void add_products(const double* factors, const double* x, Index rows, Index width,
                                    double* out) {
  Pack sum[Factors * Packs];
  unroll<Factors * Packs>([&](int k) { sum[k].setZero(); });
  for (Index i = 0; i < rows; ++i, x += width, factors += Factors) {
    unroll<Factors * Packs>(
        [&](int k) { sum[k] += factors[k / Packs] * pack_at(x + k % Packs * kLanes); });
  }
  unroll<Factors * Packs>(
      [&](int k) { pack_at(out + k / Packs * width + k % Packs * kLanes) += sum[k]; });
}

// sum += Σ weight · x, in the first `columns`.
void add_weighted_rows(const Tile& x, const TileArray& weight, Index columns, double* sum) {
  in_blocks<8>(columns / kLanes, [&](Index pack, auto packs) {
    add_products<1, decltype(packs)::value>(weight.data(), x.data() + pack * kLanes, x.rows(),
                                            x.cols(), sum + pack * kLanes);
  });
}

// The next tile usually follows this one in memory. Fetching it during a product hides the wait.
void prefetch_next_tile(const double* x, Index width) {
  const auto address = reinterpret_cast<std::uintptr_t>(x) + kTileRows * width * sizeof(double);
  Eigen::internal::prefetch(reinterpret_cast<const double*>(address));
}

// Packs of columns from `first` on. Each needs the root's rows only down to its own last column.
template <int Rows, int Packs>
[[gnu::flatten]] EIGEN_DONT_INLINE void whiten_block(const double* x, const double* root,
                                                     Index first, Index width, double* out) {
  Pack sum[Rows * Packs];
  unroll<Rows * Packs>([&](int k) { sum[k].setZero(); });
  unroll<Rows * Packs>([&](int k) {
    prefetch_next_tile(x + k / Packs * width + first + k % Packs * kLanes, width);
  });
  root += first;
  Index k = 0;
  unroll<Packs>([&](int lowest) {
    for (; k < first + (lowest + 1) * kLanes; ++k, root += width) {
      unroll<Rows * Packs>([&](int s) {
        if (s % Packs >= lowest) {
          sum[s] += x[s / Packs * width + k] * pack_at(root + s % Packs * kLanes);
        }
      });
    }
  });
  unroll<Rows * Packs>(
      [&](int s) { pack_at(out + s / Packs * width + first + s % Packs * kLanes) = sum[s]; });
}

}  // namespace

Vector padded(const Vector& vector) {
  Vector result = Vector::Zero(padded_width(vector.size()));
  result.head(vector.size()) = vector;
  return result;
}

RowMatrix padded(const Matrix& square) {
  const Index width = padded_width(square.cols());
  RowMatrix result = RowMatrix::Zero(width, width);
  result.topLeftCorner(square.rows(), square.cols()) = square;
  return result;
}

TileArray multiply(const Tile& x, const Vector& coefficients) {
  const double* b = coefficients.data();
  return sum_along_rows(
      x, [b](const Pack& values, Index j) -> Pack { return values * pack_at(b + j); });
}

TileArray squared_norms(const Tile& x) {
  return sum_along_rows(x, [](const Pack& values, Index) -> Pack { return values.square(); });
}

void add_rows(const Tile& x, const TileArray& weight, Vector& sum) {
  add_weighted_rows(x, weight, x.cols(), sum.data());
}

void add_gram(const Tile& x, const TileArray& weight, RowMatrix& gram) {
  const Index rows = x.rows(), width = x.cols();
  Eigen::Array<double, kTileRows, kLanes, Eigen::RowMajor> weighted;
  for (Index j = 0; j < width; j += kLanes) {
    Pack size = Pack::Zero();
    for (Index i = 0; i < rows; ++i) {
      prefetch_next_tile(x.data() + i * width + j, width);
      const Pack values = weight[i] * pack_at(x.data() + i * width + j);
      pack_at(&weighted(i, 0)) = values;
      size += values.abs();
    }
    // The last pack has the most products, and is often mostly padding.
    if (size[2] == 0 && size[3] == 0) {
      for (Index lane = 0; lane < 2; ++lane) {
        if (size[lane] == 0) continue;
        add_weighted_rows(x, weighted.col(lane).head(rows), j + kLanes, &gram(j + lane, 0));
      }
      continue;
    }
    in_blocks<3>(j / kLanes + 1, [&](Index pack, auto packs) {
      add_products<kLanes, decltype(packs)::value>(weighted.data(), x.data() + pack * kLanes, rows,
                                                   width, &gram(j, pack * kLanes));
    });
  }
}

Matrix symmetric_corner(const RowMatrix& gram, Index columns) {
  return gram.topLeftCorner(columns, columns).selfadjointView<Eigen::Lower>();
}

Tile whiten(const Tile& x, const RowMatrix& root, RowMatrix& scratch) {
  const Index width = x.cols();
  in_blocks<3>(width / kLanes, [&](Index pack, auto packs) {
    in_blocks<4>(x.rows(), [&](Index row, auto rows) {
      whiten_block<decltype(rows)::value, decltype(packs)::value>(
          x.data() + row * width, root.data(), pack * kLanes, width, scratch.data() + row * width);
    });
  });
  return top_rows(scratch, x.rows());
}

}  // namespace steadfit

// Products on tiles: a few rows of a tall matrix, which stay in cache while several products use
// them. Rows are contiguous and padded with zeros to whole packs. General matrix products spend
// most of their time repacking such shapes, so these keep their sums in registers instead.
#pragma once

#include "base/types.hpp"

namespace steadfit {

constexpr Index kTileRows = 64;
constexpr Index kLanes = 4;

using Pack = Eigen::Array<double, kLanes, 1>;
using Tile = Eigen::Map<const RowMatrix>;
// One value for each row of a tile. It lives on the stack.
using TileArray = Eigen::Array<double, Eigen::Dynamic, 1, Eigen::ColMajor, kTileRows, 1>;

inline Eigen::Map<const Pack> pack_at(const double* values) {
  return Eigen::Map<const Pack>(values);
}
inline Eigen::Map<Pack> pack_at(double* values) { return Eigen::Map<Pack>(values); }

inline Tile top_rows(const RowMatrix& matrix, Index count) {
  return Tile(matrix.data(), count, matrix.cols());
}

constexpr Index padded_width(Index columns) { return divide_up(columns, kLanes) * kLanes; }
Vector padded(const Vector& vector);
RowMatrix padded(const Matrix& square);

// x · coefficients, for each row.
TileArray multiply(const Tile& x, const Vector& coefficients);

// sum += Σ weight · x.
void add_rows(const Tile& x, const TileArray& weight, Vector& sum);

// gram += Σ weight · x xᵀ, in the lower triangle only. Read it with symmetric_corner().
void add_gram(const Tile& x, const TileArray& weight, RowMatrix& gram);
Matrix symmetric_corner(const RowMatrix& gram, Index columns);

// x · root for an upper triangular root, written to the top of `scratch` (kTileRows × width).
Tile whiten(const Tile& x, const RowMatrix& root, RowMatrix& scratch);

TileArray squared_norms(const Tile& x);

}  // namespace steadfit

// Products on tiles: a few rows of a tall matrix, which stay in cache while several products use
// them. Rows are contiguous and padded with zeros to whole packs. General matrix products spend
// most of their time repacking such shapes, so these keep their sums in registers instead.
#pragma once

#include "base/types.hpp"

namespace steadfit {

constexpr Index kTileRows = 64;
constexpr Index kLanes = std::max<Index>(4, Eigen::internal::packet_traits<double>::size);

using Pack = Eigen::Array<double, kLanes, 1>;
using Tile = Eigen::Map<const RowMatrix>;
// One value for each row of a tile. It lives on the stack.
using TileArray = Eigen::Array<double, Eigen::Dynamic, 1, Eigen::ColMajor, kTileRows, 1>;

inline Eigen::Map<const Pack> pack_at(const double* values) {
  return Eigen::Map<const Pack>(values);
}
inline Eigen::Map<Pack> pack_at(double* values) { return Eigen::Map<Pack>(values); }

// a · b + c. Where c is a product too, compilers might otherwise fuse the wrong one, and so
// lengthen the wait in a recurrence.
inline Pack multiply_add(const Pack& a, const Pack& b, const Pack& c) {
  using namespace Eigen::internal;
  using Register = packet_traits<double>::type;
  Pack out;
  for (Index j = 0; j < kLanes; j += packet_traits<double>::size) {
    pstoreu(&out[j],
            pmadd(ploadu<Register>(&a[j]), ploadu<Register>(&b[j]), ploadu<Register>(&c[j])));
  }
  return out;
}

// Where the same place is one tile on, if that follows in memory. It is only fit for prefetch().
inline const double* next_tile(const double* x, Index width) {
  return reinterpret_cast<const double*>(reinterpret_cast<std::uintptr_t>(x) +
                                         kTileRows * width * sizeof(double));
}
using Eigen::internal::prefetch;

inline Tile top_rows(const RowMatrix& matrix, Index count) {
  return Tile(matrix.data(), count, matrix.cols());
}

constexpr Index padded_width(Index columns) { return divide_up(columns, kLanes) * kLanes; }
Vector padded(const Vector& vector);
RowMatrix padded(const Matrix& matrix);

// x · coefficients, for each row.
TileArray multiply(const Tile& x, const Vector& coefficients);

// sum += Σ weight · x.
void add_rows(const Tile& x, const TileArray& weight, Vector& sum);

// gram += Σ weight · x xᵀ, in the lower triangle only. It is as wide as x, and has a row for each
// column but the padding. Read it with symmetric().
void add_gram(const Tile& x, const TileArray& weight, RowMatrix& gram,
              const double* upcoming = nullptr);
Matrix symmetric(const RowMatrix& gram);

// x · root for a padded upper triangular root, written to the top of `scratch` (kTileRows × width).
Tile whiten(const Tile& x, const RowMatrix& root, RowMatrix& scratch,
            const double* upcoming = nullptr);

// xᵀ root rootᵀ x for each row, where the root is upper triangular.
class QuadraticForm {
 public:
  explicit QuadraticForm(const Matrix& root);
  TileArray operator()(const Tile& x) const;

 private:
  RowMatrix root_;
};

// x · y, for each row.
TileArray dot_rows(const Tile& x, const Tile& y);
TileArray squared_norms(const Tile& x);

}  // namespace steadfit

// Products on tiles: a few rows of a tall matrix, which stay in cache while several products use
// them. Rows are contiguous and padded with zeros to whole packs. General matrix products spend
// most of their time repacking such shapes, so these keep their sums in registers instead.
#pragma once

#include "base/registers.hpp"

namespace steadfit {

constexpr Index kTileRows = 64;

using Tile = Eigen::Map<const RowMatrix>;
// One value for each row of a tile. It lives on the stack.
using TileArray = Eigen::Array<double, Eigen::Dynamic, 1, Eigen::ColMajor, kTileRows, 1>;

inline Tile top_rows(const RowMatrix& matrix, Index count) {
  return Tile(matrix.data(), count, matrix.cols());
}

constexpr Index padded_width(Index columns) { return divide_up(columns, kLanes) * kLanes; }
Vector padded(const Vector& vector);
RowMatrix padded(const Matrix& matrix);

// Fetching the next tile during a product hides the wait for memory. Its address may lie outside
// the matrix, and so is only a number.
struct Upcoming {
  std::uintptr_t address;

  Upcoming(const double* tile, Index stride)
      : address(reinterpret_cast<std::uintptr_t>(tile) + kTileRows * stride * sizeof(double)) {}
  static Upcoming after(const Tile& x) { return {x.data(), x.cols()}; }
  static Upcoming before(const Tile& x) { return {x.data(), -x.cols()}; }

  void fetch(Index offset) const {
    Eigen::internal::prefetch(reinterpret_cast<const double*>(address + offset * sizeof(double)));
  }
};

// The rows of `all` that part of a list names, written to the top of `scratch`.
Tile gather_rows(const Tile& all, const Indices& list, Span part, RowMatrix& scratch);

// For each row: x · coefficients, x · y and x · x.
TileArray multiply(const Tile& x, const Vector& coefficients);
TileArray dot_rows(const Tile& x, const Tile& y);
inline TileArray squared_norms(const Tile& x) { return dot_rows(x, x); }

// sum += Σ weight · x.
void add_rows(const Tile& x, const TileArray& weight, Vector& sum);

// gram += Σ weight · x xᵀ, in the lower triangle only. It is as wide as x, and needs no rows for
// the padding. Read it with symmetric().
void add_gram(const Tile& x, const TileArray& weight, RowMatrix& gram, Upcoming upcoming);
inline void add_gram(const Tile& x, const TileArray& weight, RowMatrix& gram) {
  add_gram(x, weight, gram, Upcoming::after(x));
}
Matrix symmetric(const RowMatrix& gram);

// x · root for a padded upper triangular root, written to the top of `scratch` (kTileRows × width).
Tile whiten(const Tile& x, const RowMatrix& root, RowMatrix& scratch, Upcoming upcoming);
inline Tile whiten(const Tile& x, const RowMatrix& root, RowMatrix& scratch) {
  return whiten(x, root, scratch, Upcoming::after(x));
}

// state ← keep · state + weight · x, for the rows of `part` in turn. Going forwards, each row of
// `out` becomes x less the state that it met; going backwards, that state itself.
void recur_forwards(const Tile& x, const double* keep, const double* weight, Span part,
                    Vector& state, RowMatrix& out);
void recur_backwards(const Tile& x, const double* keep, const double* weight, Span part,
                     Vector& state, RowMatrix& out);

// xᵀ root rootᵀ x for each row, where the root is upper triangular.
class QuadraticForm {
 public:
  explicit QuadraticForm(const Matrix& root);
  TileArray operator()(const Tile& x) const;

 private:
  RowMatrix root_;
};

}  // namespace steadfit

#include "base/row_variances.hpp"

#include "base/linalg.hpp"
#include "base/sparse_columns.hpp"

namespace steadfit {

RowVariances::RowVariances(const Design& design, const Matrix& root) : design_(design) {
  if (design.sparse()) {
    set_covariance(times_own_transpose(root));
  } else {
    dense_.emplace(root);
  }
}

RowVariances RowVariances::from_covariance(const Design& design, Matrix covariance) {
  RowVariances variances(design);
  variances.set_covariance(std::move(covariance));
  return variances;
}

void RowVariances::set_covariance(Matrix covariance) {
  const Indices& dense = design_.sparse()->dense_columns();
  covariance_ = std::move(covariance);
  with_dense_ = padded(Matrix(covariance_(Eigen::placeholders::all, dense)));
  among_dense_ = with_dense_(dense, Eigen::placeholders::all);
}

TileArray RowVariances::operator()(Span rows) const {
  if (dense_) return (*dense_)(design_.tile(rows));
  const SparseRows& entries = design_.sparse()->entries();
  const Tile x = design_.sparse()->dense().tile(rows);
  RowMatrix moved(rows.count, x.cols());  // the dense entries of A x, the sparse part counted twice
  kernels.set_product({x.data(), x.rows(), x.cols(), 1}, raw_rows(among_dense_), moved.data(),
                      x.cols());
  TileArray among_sparse = TileArray::Zero(rows.count);
  for (Index i = 0, row = rows.first; i < rows.count; ++i, ++row) {
    for (Index k = entries.first[row]; k < entries.first[row + 1]; ++k) {
      const int j = entries.column[k];
      const double value = entries.value[k];
      moved.row(i) += 2 * value * with_dense_.row(j);
      double earlier = 0;
      for (Index l = entries.first[row]; l < k; ++l) {
        earlier += entries.value[l] * covariance_(entries.column[l], j);
      }
      among_sparse[i] += value * (2 * earlier + value * covariance_(j, j));
    }
  }
  return (dot_rows(x, top_rows(moved, rows.count)) + among_sparse).max(0);
}

}  // namespace steadfit

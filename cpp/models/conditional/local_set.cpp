#include "models/conditional/local_set.hpp"

namespace steadfit {

template <class RowAt>
Tile LocalSet::read_sparse(Index count, const RowAt& row_at) {
  const SparseColumns& sparse = *design_.sparse();
  const SparseRows& entries = sparse.entries();
  touched_.clear();
  for (const int column : sparse.dense_columns()) touched_.place_of(column);
  for (Index i = 0; i < count; ++i) {
    entries.for_each(row_at(i), [&](int j, double) { touched_.place_of(j); });
  }
  if (touched_.size() == 0) touched_.place_of(0);  // the kernels need a column
  require_room_for_dense(count, touched_.size());
  rows_.setZero(count, padded_width(touched_.size()));
  const Tile dense = sparse.dense().all_rows();
  for (Index i = 0; i < count; ++i) {
    rows_.row(i).head(dense.cols()) = dense.row(row_at(i));
    entries.for_each(row_at(i), [&](int j, double x) { rows_(i, touched_.place_of(j)) = x; });
  }
  return top_rows(rows_, count);
}

Tile LocalSet::read(Span rows) {
  if (!design_.sparse()) return design_.tile(rows);
  return read_sparse(rows.count, [&](Index i) { return rows.first + i; });
}

Tile LocalSet::read(const std::vector<int>& rows) {
  const Index count = rows.size();
  if (design_.sparse()) return read_sparse(count, [&](Index i) { return rows[i]; });
  if (rows_.rows() < count) rows_.resize(std::min(2 * count, design_.rows()), design_.width());
  kernels.gather_rows(raw_rows(design_.all_rows()), rows.data(), count, rows_.data());
  return top_rows(rows_, count);
}

LocalExpansion::LocalExpansion(Index columns, Derivatives derivatives)
    : derivatives_(derivatives),
      sums_{0, Vector::Zero(columns),
            RowMatrix::Zero(derivatives == Derivatives::kInformation ? columns : 0, columns)} {}

void LocalExpansion::add(const SetRows& set, double weight, const std::vector<int>& columns) {
  if (width_ != set.x.width) own_.emplace(width_ = set.x.width, derivatives_);
  own_->add(set, weight);
  const SetSums own = own_->take();
  sums_.loglik += own.loglik;
  for (Index a = 0; a < Index(columns.size()); ++a) {
    sums_.score[columns[a]] += own.score[a];
    for (Index b = 0; b <= a && sums_.gram.rows(); ++b) {
      const auto [low, high] = std::minmax(columns[a], columns[b]);
      sums_.gram(high, low) += own.gram(a, b);
    }
  }
}

void LocalPenalty::add(const SetRows& set, double weight, const std::vector<int>& columns) {
  const bool is_resized = inverse_.matrix.cols() != set.x.width;
  const Index count = columns.size();
  inverse_.matrix.setZero(set.x.width, set.x.width);
  for (Index a = 0; a < count; ++a) {
    for (Index b = 0; b < count; ++b) inverse_.matrix(a, b) = covariance_(columns[b], columns[a]);
  }
  if (is_resized) own_.emplace(inverse_);
  own_->add(set, weight);
  const PenaltyGradient own = own_->take();
  for (Index a = 0; a < count; ++a) sum_.trace[columns[a]] += own.trace[a];
  sum_.predictor_variance = std::max(sum_.predictor_variance, own.predictor_variance);
}

}  // namespace steadfit

#include "base/design.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "base/linalg.hpp"
#include "base/sparse_columns.hpp"

namespace steadfit {
namespace {

Vector appended(Vector values, double last) {
  values.conservativeResize(values.size() + 1);
  values[values.size() - 1] = last;
  return values;
}

bool have_same_bits(double a, double b) { return std::memcmp(&a, &b, sizeof a) == 0; }

}  // namespace

struct Design::Seen {
  Vector largest, not_finite;  // as in ColumnChecks
  std::vector<Entry> rounded;

  void note_rounded(ColumnView column, Index j, double centre, Span rows) {
    for (Index i = rows.first; i < rows.end(); ++i) {
      if (have_same_bits(uncentred(column[i] - centre, centre), column[i])) continue;
      rounded.push_back({int(i), int(j), column[i]});
    }
  }

  void operator+=(const Seen& other) {
    largest = largest.cwiseMax(other.largest);
    not_finite += other.not_finite;
    rounded.insert(rounded.end(), other.rounded.begin(), other.rounded.end());
  }
};

Design::Design(Index rows, Vector centre, Constant constant)
    : rows_(rows),
      values_(allocate<RowMatrix>(rows, padded_width(centre.size()))),
      centre_(std::move(centre)),
      constant_(constant),
      chunks_(rows, width()) {}

std::vector<Design::Entry> Design::fill(const Source& source, const Vector& shift,
                                        const Indices& position,
                                        const std::vector<ColumnView>& columns) {
  const Vector padded_shift = padded(shift);
  const Index size = width();
  if (position.size()) touch_pages(values_.data(), values_.size() * sizeof(double));
  const auto sum_chunk = [&](Index c, int) {
    Seen seen{Vector::Zero(size), Vector::Zero(size), {}};
    RowMatrix scratch = RowMatrix::Zero(kTileRows, size);
    Vector lost_bits(size);
    for_each_tile(chunks_[c], [&](Span tile) {
      source(tile, scratch);
      kernels.centre_rows(scratch.data(), tile.count, size, padded_shift.data(),
                          {seen.largest.data(), seen.not_finite.data(), lost_bits.data()});
      store(tile, scratch, position);
      for (Index j = 0; j < Index(columns.size()); ++j) {
        if (!have_same_bits(lost_bits[j], 0)) seen.note_rounded(columns[j], j, shift[j], tile);
      }
    });
    return seen;
  };
  Seen seen = parallel_sum(chunks_.size(), 4 * linear_pass_time(rows(), size), sum_chunk);
  extent_ = (seen.largest + seen.not_finite).head(cols());
  return std::move(seen.rounded);
}

void Design::store(Span span, const RowMatrix& tile, const Indices& position) {
  constexpr Index kMostCachedValues = Index{2} << 20;
  const Index size = width();
  double* const values = values_.data();
  if (!position.size()) {
    double* const to = values + span.first * size;
    if (values_.size() > kMostCachedValues)
      return copy_past_cache(tile.data(), span.count * size, to);
    std::copy_n(tile.data(), span.count * size, to);
    return;
  }
  // The processor cannot foresee scattered stores, so the next tile's places are fetched early.
  const auto place = [&](Index row) { return values + size * position[row]; };
  for (Index i = 0; i < span.count; ++i) {
    const double* const from = tile.data() + i * size;
    const double* const later = place(std::min(span.first + i + kTileRows, rows() - 1));
    double* const to = place(span.first + i);
    for (Index j = 0; j < size; j += kLanes) {
      pack_at(to + j) = pack_at(from + j);
      Eigen::internal::prefetch(later + j);
    }
  }
}

DesignPtr Design::read(const std::vector<ColumnView>& columns, Index rows, Constant constant,
                       const Indices& position) {
  if (std::any_of(columns.begin(), columns.end(), std::mem_fn(&ColumnView::is_sparse))) {
    return read_sparse(columns, rows, constant, position);
  }
  static constexpr double kOne = 1;
  std::vector<ColumnView> all = columns;
  if (constant == Constant::kIntercept) all.insert(all.begin(), {&kOne, 0});
  const Index count = all.size();
  Vector centre = Vector::Zero(count);
  if (constant != Constant::kNone) {
    for (Index j = count - columns.size(); j < count; ++j)
      centre[j] = lossless_centre(all[j], rows);
  }
  std::shared_ptr<Design> design(new Design(rows, centre, constant));
  const ColumnReader reader(all);
  design->rounded_ = design->fill(std::cref(reader), centre, position, all);
  return design;
}

RowMatrix Design::user_columns(const Indices& order) const {
  const Design& read = centred();
  if (const SparseColumns* sparse = read.sparse()) {
    require_room_for_dense(rows(), cols());
    RowMatrix columns = RowMatrix::Zero(rows(), cols());
    columns(Eigen::placeholders::all, sparse->dense_columns()) =
        sparse->dense().user_columns(order);
    for (Index i = 0; i < rows(); ++i) {
      sparse->entries().for_each(
          i, [&](int j, double x) { columns(order.size() ? order[i] : i, j) = x; });
    }
    return columns;
  }
  if (!read.rounded_) throw std::logic_error("this design was derived from another");
  auto columns = allocate<RowMatrix>(rows(), cols());
  parallel_tiles(chunks_, 2 * linear_pass_time(rows(), width()), [&](Span tile) {
    for (Index i = tile.first; i < tile.end(); ++i) {
      columns.row(order.size() ? order[i] : i) = read.values_.row(i).head(cols()).array() -
                                                 (0 - centre_.transpose().array());  // uncentred()
    }
  });
  for (const auto& [row, column, value] : *read.rounded_) columns(row, column) = value;
  return columns;
}

DesignPtr Design::with_rows(const Indices& rows) const {
  std::shared_ptr<Design> design;
  if (sparse_) {
    design = sparse_with_rows(rows);
  } else {
    design.reset(new Design(rows.size(), centre_, constant_));
    design->fill([&](Span span, RowMatrix& tile) { gather(rows, span, tile); },
                 Vector::Zero(cols()));
  }
  design->factor_ = factor_;
  if (centred_) design->centred_ = centred_->with_rows(rows);
  return design;
}

DesignPtr Design::with_columns(const Indices& columns) const {
  if (centred().sparse_) return centred().sparse_with_columns(columns);
  std::shared_ptr<Design> design(new Design(rows(), centre_(columns), constant_));
  const auto from = centred().matrix();
  const auto source = [&](Span span, RowMatrix& tile) {
    for (Index i = 0; i < span.count; ++i) {
      for (Index j = 0; j < columns.size(); ++j) tile(i, j) = from(span.first + i, columns[j]);
    }
  };
  design->fill(source, Vector::Zero(columns.size()));
  return design;
}

// A scan does this for every candidate, so the old columns are copied without being looked at.
DesignPtr Design::with_column_added(const Vector& column) const {
  const Design& from = centred();
  if (from.sparse_) return from.sparse_with_column_added(column);
  const Index last = cols(), old_width = width();
  const double centre =
      constant_ == Constant::kNone ? 0 : lossless_centre({column.data(), 1}, rows());
  std::shared_ptr<Design> design(new Design(rows(), appended(centre_, centre), constant_));
  for_each_tile({0, rows()}, [&](Span span) {
    auto tile = design->values_.middleRows(span.first, span.count);
    if (design->width() == old_width) {
      std::copy_n(from.tile(span).data(), tile.size(), tile.data());
    } else {
      tile.leftCols(old_width) = from.tile(span);
      tile.rightCols<kLanes>().setZero();
    }
    tile.col(last) = slice(column, span) - centre;
  });
  const auto shifted = column.array() - centre;
  design->extent_ = appended(from.extent_, shifted.abs().maxCoeff() + (0 * shifted).sum());
  return design;
}

DesignPtr Design::whitened(const Matrix& factor) const {
  const Design& from = centred();
  Matrix whole = centred_ ? product(factor, factor_) : factor;
  std::shared_ptr<Design> design;
  if (from.sparse_) {
    design = from.sparse_whitened(whole);
  } else {
    design.reset(new Design(rows(), centre_, constant_));
    const auto source = [&](Span span, RowMatrix& tile) {
      tile.topRows(span.count) = from.tile(span);
      divide_by_upper(tile.topLeftCorner(span.count, cols()), whole);
    };
    design->fill(source, Vector::Zero(cols()));
  }
  design->centred_ = from.shared_from_this();
  design->factor_ = std::move(whole);
  return design;
}

const RowMatrix& Design::densified() const { return sparse_->densified(); }

double Design::gram_time() const {
  return sparse_ ? sparse_->gram_time() : gram_pass_time(rows(), width());
}

TileArray Design::times(Span span, const Vector& padded_theta) const {
  return sparse_ ? sparse_->times(span, padded_theta) : multiply(tile(span), padded_theta);
}

void Design::add_rows(Span span, const TileArray& weight, Vector& sum) const {
  if (sparse_) return sparse_->add_rows(span, weight, sum);
  steadfit::add_rows(tile(span), weight, sum);
}

void Design::add_gram(Span span, const TileArray& weight, RowMatrix& gram) const {
  if (sparse_) return sparse_->add_gram(span, weight, gram);
  steadfit::add_gram(tile(span), weight, gram);
}

Tile Design::whiten(Span span, const RowMatrix& root, RowMatrix& scratch) const {
  if (!sparse_) return steadfit::whiten(tile(span), root, scratch);
  for (Index i = 0; i < span.count; ++i)
    sparse_->multiply_row(span.first + i, root, &scratch(i, 0));
  return top_rows(scratch, span.count);
}

Tile Design::tile(Span span, RowMatrix& scratch) const {
  if (!sparse_) return tile(span);
  for (Index i = 0; i < span.count; ++i) sparse_->write_row(span.first + i, &scratch(i, 0));
  return top_rows(scratch, span.count);
}

Tile Design::gather(const Indices& list, Span part, RowMatrix& scratch) const {
  if (!sparse_) return gather_rows(all_rows(), list, part, scratch);
  for (Index i = 0; i < part.count; ++i) sparse_->write_row(list[part.first + i], &scratch(i, 0));
  return top_rows(scratch, part.count);
}

Matrix Design::whitening() const {
  return centred_ ? upper_inverse(factor_) : Matrix::Identity(cols(), cols());
}

Matrix Design::transform() const {
  Matrix transform = whitening();
  if (has_intercept()) transform.row(0) -= (centre_.transpose() * transform).eval();
  return transform;
}

Matrix Design::inverse_transform() const {
  Matrix inverse = centred_ ? factor_ : Matrix::Identity(cols(), cols());
  if (has_intercept()) inverse.row(0) += inverse(0, 0) * centre_.transpose();
  return inverse;
}

double Design::log_det_transform() const { return -factor_.diagonal().array().log().sum(); }

}  // namespace steadfit

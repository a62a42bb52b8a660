#include "base/columns.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace steadfit {

double typical_value(ColumnView column, Index rows) {
  std::array<double, 15> sample;
  const Index count = std::min<Index>(rows, sample.size());
  for (Index k = 0; k < count; ++k) {
    sample[k] = column[(2 * k + 1) * rows / (2 * count)];
    if (!std::isfinite(sample[k])) return 0;
  }
  std::nth_element(sample.begin(), sample.begin() + count / 2, sample.begin() + count);
  return sample[count / 2];
}

ColumnReader::ColumnReader(std::vector<ColumnView> columns) : columns_(std::move(columns)) {
  const auto are_apart = [](ColumnView right, ColumnView left) {
    return right.data != left.data + 1 || right.stride != left.stride;
  };
  const auto gap = std::adjacent_find(columns_.rbegin(), columns_.rend(), are_apart);
  const Index count = columns_.size();
  const Index adjacent = gap == columns_.rend() ? count : gap - columns_.rbegin() + 1;
  apart_ = adjacent >= kLanes ? count - adjacent : count;
}

void ColumnReader::operator()(Span rows, RowMatrix& tile) const {
  const Index adjacent = Index(columns_.size()) - apart_, width = tile.cols();
  if (adjacent > 0) {
    const ColumnView first = columns_[apart_];
    double* const corner = &tile(0, apart_);
    for (Index i = 0; i < rows.count; ++i) {
      const double* const from = &first[rows.first + i];
      for (Index j = 0; j < adjacent; j += kLanes) {
        const Index at = std::min(j, adjacent - kLanes);  // the last pack may overlap another
        Upcoming(from, first.stride).fetch(at);
        pack_at(corner + i * width + at) = pack_at(from + at);
      }
    }
  }
  for (Index j = 0; j < apart_; ++j) {
    const ColumnView column = columns_[j];
    auto to = tile.col(j);
    for (Index i = 0; i < rows.count; ++i) to[i] = column[rows.first + i];
  }
}

}  // namespace steadfit

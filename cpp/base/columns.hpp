// The caller's columns, in any memory layout.
#pragma once

#include "base/chunks.hpp"

namespace steadfit {

struct ColumnView {
  const double* data;
  Index stride;
  const double& operator[](Index row) const { return data[row * stride]; }
};

// Any value in the bulk of a column serves as its centre. The median of a few rows needs no pass
// over the data, ignores outliers, and keeps whole numbers whole.
double typical_value(ColumnView column, Index rows);

// Copies rows of the columns to the top left of a tile.
class ColumnReader {
 public:
  explicit ColumnReader(std::vector<ColumnView> columns);
  void operator()(Span rows, RowMatrix& tile) const;

 private:
  std::vector<ColumnView> columns_;
  Index apart_;  // the columns after these lie side by side, as in a row-major array
};

}  // namespace steadfit

// A block of candidates for the collinearity test: read, residualized and scaled.
#pragma once

#include <optional>

#include "base/screened_product.hpp"
#include "models/null_fit.hpp"

namespace steadfit {

// The caller's columns, of any number type and layout.
struct CandidateBlock {
  Index count;
  double precision;  // the relative rounding error of a value
  // Writes these columns to the left of `values`, with rows in the order of the null fit's.
  std::function<void(Span columns, Matrix& values)> read;
};

enum class Verdict { kTested, kConstant, kDependent, kNotFinite };

// Turns a column into ṽ / √(Σ W ṽ²), or into zeros if it cannot be tested.
Verdict standardize(const NullFit& null, double precision, Eigen::Ref<Vector> column);

struct CandidateColumns {
  CandidateColumns(const NullFit& null, const CandidateBlock& block, bool with_squares);

  Indices verdicts;
  Vector statistics;  // signed, in double precision; 0 where there is no test
  Panel columns;
  std::optional<Panel> squares;  // for laws that draw W
};

}  // namespace steadfit

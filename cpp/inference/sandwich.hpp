// The meat of a sandwich covariance, for any model. It is whitened, as the shares are, so that the
// covariance of θ is root · meat · rootᵀ. Per-row arguments and results are in the user's order.
#pragma once

#include <functional>
#include <string_view>

#include "models/shares.hpp"

namespace steadfit {

// A row or cluster with this much of the information in some direction alone determines it.
// Its residuals there say nothing, so a sandwich is blind in that direction.
constexpr double kWholeShare = 1 - 1e-7;
// The leverage of a row whose rank is not one sums over several directions, so it can pass 1.
constexpr double kLargestSummedLeverage = 0.9;

struct Meat {
  Matrix value;
  std::vector<Vector> blind;
  // Of row_meat(): the largest h · factor(h) of an observation, and sums of powers of the rows'
  // `score`. In most large fits they prove at no cost that no contrast rests on few rows.
  double heaviest = 0, squares = 0, fourths = 0;
};

// The shares of the columns alone: of their residuals, where effects are absorbed.
inline const Shares& column_shares(const Shares& shares) {
  return shares.absorbed() ? shares.absorbed()->within : shares;
}

// The factor on each observation's squared score, as a function of its leverage.
using Inflation = std::function<TileArray(const TileArray& leverage)>;
Inflation inflation_of(const Shares& shares, std::string_view kind, const Vector& copies);

// HC3w is HC3 on the contrasts that absorbed effects leave, so its factor is that times 1 less an
// observation's share of their information. For pairs it is HC3 on their differences.
inline bool is_within(std::string_view kind) { return kind == "HC3w"; }
TileArray unabsorbed(const RowShares& rows, const TileArray& copies);

// Each row stands for `copies` observations, or for one if that is empty.
TileArray copies_in(const Shares& shares, const Vector& copies, Span tile);
inline double observation_count(const Design& design, const Vector& copies) {
  return copies.size() ? copies.sum() : double(design.rows());
}

Vector leverages(const Shares& shares);
RowMatrix row_scores(const Shares& shares);

// Σ factor(h) · s sᵀ over observations, plus the pseudo-observations of a penalty of this weight.
// `kind` is HC0, HC2, HC3, HC3w, HC4, HC4m or HC5.
Meat row_meat(const Shares& shares, std::string_view kind, const Vector& copies, double penalty);

Matrix pseudo_meat(const Shares& shares, double penalty);

// The information if observations are reweighted by 1 + h. The rows must have rank one.
Matrix augmented_information(const Shares& shares, const Vector& copies);

// The user's columns that are constant outside one cluster. Where rows do not have rank one, such
// a cluster alone determines a coefficient, although its share is not whole.
using Confined = std::pair<Index, int>;  // the column and the cluster
std::vector<Confined> confined_columns(const Model& model, const Indices& cluster_of_row);

}  // namespace steadfit

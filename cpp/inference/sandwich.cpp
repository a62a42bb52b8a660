#include "inference/sandwich.hpp"

#include <stdexcept>

#include "base/functions.hpp"
#include "base/linalg.hpp"
#include "base/memory.hpp"
#include "base/sparse_columns.hpp"
#include "models/row_order.hpp"

namespace steadfit {
namespace {

struct Sums {
  RowMatrix gram;
  std::vector<Vector> blind;
  double heaviest = 0, squares = 0, fourths = 0;
  void operator+=(const Sums& other) {
    gram += other.gram;
    heaviest = std::max(heaviest, other.heaviest);
    squares += other.squares;
    fourths += other.fourths;
    blind.insert(blind.end(), other.blind.begin(), other.blind.end());
  }
};

// gram += Σ weight · z zᵀ, or the same of the design's rows if the shares came without directions.
void add_outer(const Shares& shares, Span tile, const Tile& z, const TileArray& weight,
               RowMatrix& gram) {
  if (z.rows() == 0) return column_shares(shares).model().design().add_gram(tile, weight, gram);
  add_gram(z, weight, gram);
}

Vector direction_of(const Shares& shares, Index row) {
  RowMatrix scratch(kTileRows, shares.model().width());
  return shares.rows({row, 1}, scratch).direction.row(0).head(shares.model().size());
}

// Calls body(j, the column as a dense vector), for one column at a time.
template <class Body>
void for_each_column(const Design& design, const Body& body) {
  const SparseColumns* const sparse = design.sparse();
  const auto dense = (sparse ? sparse->dense() : design).matrix();
  for (Index d = 0; d < dense.cols(); ++d)
    body(sparse ? sparse->dense_columns()[d] : d, dense.col(d));
  if (!sparse) return;
  std::vector<std::vector<std::pair<Index, double>>> entries(design.cols());
  for (Index row = 0; row < design.rows(); ++row) {
    sparse->entries().for_each(row, [&](int j, double x) { entries[j].emplace_back(row, x); });
  }
  Vector column = Vector::Zero(design.rows());
  for (Index j = 0; j < design.cols(); ++j) {
    for (const auto& [row, x] : entries[j]) column[row] = x;
    if (!entries[j].empty()) body(j, column);
    for (const auto& [row, x] : entries[j]) column[row] = 0;
  }
}

enum class Directions { kNeeded, kOnlySummed };

// Calls body(tile, its shares, the sums so far) for every tile.
template <class Body>
Meat sum_over_rows(const Shares& shares, const Body& body,
                   Directions directions = Directions::kNeeded) {
  const Matrix* root = directions == Directions::kOnlySummed ? shares.sparse_root() : nullptr;
  const Design& design = shares.model().design();
  const Index size = shares.model().size(), width = shares.model().width();
  const double time = 2 * gram_pass_time(design.rows(), width);
  Sums total = parallel_sum(design.chunks().size(), time, [&](Index c, int) {
    Sums sums{RowMatrix::Zero(size, width), {}};
    RowMatrix scratch(kTileRows, width);
    for_each_tile(design.chunks()[c], [&](Span tile) {
      body(tile, root ? shares.undirected_rows(tile, scratch) : shares.rows(tile, scratch), sums);
    });
    return sums;
  });
  Matrix meat = symmetric(total.gram);
  if (root && !meat.isZero(0)) meat = product(root->transpose(), product(meat, *root));
  return {std::move(meat), std::move(total.blind), total.heaviest, total.squares, total.fourths};
}

}  // namespace

TileArray copies_in(const Shares& shares, const Vector& copies, Span tile) {
  if (!copies.size()) return TileArray::Ones(tile.count);
  const Indices& order = shares.model().order();
  if (!order.size()) return slice(copies, tile);
  TileArray count(tile.count);
  for (Index i = 0; i < tile.count; ++i) count[i] = copies[order[tile.first + i]];
  return count;
}

Inflation inflation_of(const Shares& shares, std::string_view kind, const Vector& copies) {
  using H = const TileArray&;
  if (kind == "HC0") return [](H h) -> TileArray { return TileArray::Ones(h.size()); };
  if (kind == "HC2") return [](H h) -> TileArray { return (1 - h).inverse(); };
  if (kind == "HC3" || is_within(kind))
    return [](H h) -> TileArray { return (1 - h).square().inverse(); };

  const Design& design = shares.model().design();
  const double effects = shares.absorbed() ? leverages(shares).sum() : shares.model().size();
  const double mean = effects / observation_count(design, copies);
  const auto power = [](H h, H exponent) -> TileArray { return exp_of(-exponent * log_of(1 - h)); };
  if (kind == "HC4") return [=](H h) { return power(h, (h / mean).min(4)); };
  if (kind == "HC4m") return [=](H h) { return power(h, (h / mean).min(1) + (h / mean).min(1.5)); };
  if (kind != "HC5") throw std::invalid_argument("unknown kind of sandwich");
  Vector each = leverages(shares);
  if (copies.size()) each.array() /= copies.array();
  const double largest = (each.array() < kWholeShare).select(each, 0.0).maxCoeff();
  const double cap = std::max(4.0, 0.7 * largest / mean);
  return [=](H h) { return power(h, 0.5 * (h / mean).min(cap)); };
}

TileArray unabsorbed(const RowShares& rows, const TileArray& copies) {
  if (!rows.absorbed.size()) return TileArray::Ones(copies.size());
  return 1 - rows.absorbed / copies;
}

Vector leverages(const Shares& shares) {
  const Indices& order = shares.model().order();
  auto result = allocate<Vector>(shares.model().design().rows());
  const auto record = [&](Span tile, const RowShares& rows, Sums&) {
    const TileArray hat = rows.hat();
    for (Index i = 0; i < tile.count; ++i) {
      result[user_row(order, tile.first + i)] = hat[i];
    }
  };
  sum_over_rows(shares, record, Directions::kOnlySummed);
  return result;
}

RowMatrix row_scores(const Shares& shares) {
  const Model& model = shares.model();
  const Indices& order = model.order();
  auto result = allocate<RowMatrix>(model.rows(), model.size());
  sum_over_rows(shares, [&](Span tile, const RowShares& rows, Sums&) {
    for (Index i = 0; i < tile.count; ++i) {
      result.row(user_row(order, tile.first + i)) =
          rows.score[i] * rows.direction.row(i).head(model.size());
    }
  });
  return result;
}

Meat row_meat(const Shares& shares, std::string_view kind, const Vector& copies, double penalty) {
  const Inflation inflation = inflation_of(shares, kind, copies);
  const auto add = [&](Span tile, const RowShares& rows, Sums& sums) {
    TileArray h = rows.own_leverage.size() ? rows.own_leverage : rows.hat(),
              weight = rows.score.square();
    sums.squares += weight.sum();
    sums.fourths += weight.square().sum();
    if (copies.size()) {
      const TileArray count = copies_in(shares, copies, tile);
      h /= count;
      weight = where_positive((count - 1).abs(), rows.square / count, weight);
    }
    if (!shares.has_rank_one_rows()) h = h.min(kLargestSummedLeverage);
    while (h.maxCoeff() >= kWholeShare) {
      Index alone;
      h.maxCoeff(&alone);
      if (rows.leverage[alone] > 1 - kWholeShare) {  // or only an absorbed effect rests on it
        sums.blind.push_back(direction_of(shares, tile.first + alone).normalized());
      }
      h[alone] = weight[alone] = 0;
    }
    const TileArray factor = inflation(h);
    sums.heaviest = std::max(sums.heaviest, (h * factor).maxCoeff());
    weight *= factor;
    if (is_within(kind)) weight *= unabsorbed(rows, copies_in(shares, copies, tile));
    if (penalty > 0 && rows.pseudo_direction.data() == rows.direction.data()) {
      weight += penalty * rows.pseudo;
    } else if (penalty > 0) {
      add_gram(rows.pseudo_direction, penalty * rows.pseudo, sums.gram);
    }
    if (penalty > 0) rows.add_more_pseudo(penalty, sums.gram);
    add_outer(shares, tile, rows.direction, weight, sums.gram);
  };
  return sum_over_rows(shares, add, Directions::kOnlySummed);
}

Matrix pseudo_meat(const Shares& shares, double penalty) {
  const auto add = [&](Span tile, const RowShares& rows, Sums& sums) {
    add_outer(shares, tile, rows.pseudo_direction, penalty * rows.pseudo, sums.gram);
    rows.add_more_pseudo(penalty, sums.gram);
  };
  return sum_over_rows(column_shares(shares), add, Directions::kOnlySummed).value;
}

Matrix augmented_information(const Shares& shares, const Vector& copies) {
  const auto add = [&](Span tile, const RowShares& rows, Sums& sums) {
    const TileArray q = squared_norms(rows.direction);
    const TileArray working_weight = (q > 0).select(rows.leverage / q, 0.0);
    const TileArray h = rows.leverage / copies_in(shares, copies, tile);
    add_gram(rows.direction, working_weight * (1 + h), sums.gram);
  };
  return sum_over_rows(shares, add).value;
}

std::vector<Confined> confined_columns(const Model& model, const Indices& cluster_of_row) {
  static constexpr int kNone = -1;
  const Design& design = model.design().centred();
  const auto cluster = [&](Index row) { return cluster_of_row[user_row(model.order(), row)]; };
  const auto only_cluster_unlike = [&](Index reference, const auto& column) {
    int differing = kNone;
    for (Index row = 0; row < column.size(); ++row) {
      if (column[row] == column[reference]) continue;
      if (differing != kNone && differing != cluster(row)) return kNone;
      differing = cluster(row);
    }
    return differing;
  };
  // Of two rows from different clusters, one lies outside the cluster sought.
  Index other = 0;
  while (other + 1 < design.rows() && cluster(other) == cluster(0)) ++other;
  std::vector<Confined> columns;
  for_each_column(design, [&](Index j, const auto& column) {
    checkpoint();
    const int found = std::max(only_cluster_unlike(0, column), only_cluster_unlike(other, column));
    if (found == kNone) return;
    for (const Index k : model.coefficients_of(j)) columns.emplace_back(k, found);
  });
  return columns;
}

}  // namespace steadfit

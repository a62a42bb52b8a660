#include "models/absorbed/sparse_residuals.hpp"

#include <numeric>

#include "base/sparse_columns.hpp"

namespace steadfit {
namespace {

// Beyond this share of entries, dense products are faster. So many entries take about 3 GB.
constexpr double kMostFilledShare = 0.125, kMostFilledEntries = 1.25e8;

// Calls body(a group, the sparse columns that reach it).
template <class Body>
void for_each_reached_group(const SparseColumns& sparse, const Grouping& grouping,
                            const Body& body) {
  const SparseRows& entries = sparse.entries();
  LevelTally reaching(sparse.extent().size());
  for (Index group = 0; group < grouping.count(); ++group) {
    const Span rows = grouping[group];
    for (Index k = entries.first[rows.first]; k < entries.first[rows.end()]; ++k) {
      reaching.place_of(entries.column[k]);
    }
    body(group, reaching.levels);
    reaching.clear();
    if (group % kTileRows == 0) checkpoint();
  }
}

}  // namespace

DesignPtr sparse_residuals(const Design& design, const FactorProjection& projection) {
  if (!design.sparse() || projection.factors().ways() > 0) return nullptr;
  const SparseColumns& sparse = *design.sparse();
  const Grouping& grouping = projection.factors().grouping();
  std::vector<Index> first(design.cols() + 1);  // where each column's entries start
  for_each_reached_group(sparse, grouping, [&](Index group, const auto& columns) {
    for (const int j : columns) first[j + 1] += grouping[group].count;
  });
  std::partial_sum(first.begin(), first.end(), first.begin());
  const double all = double(design.rows()) * design.cols();
  if (first.back() > std::min(kMostFilledShare * all, kMostFilledEntries)) return nullptr;

  Vector values = Vector::Zero(first.back());
  std::vector<int> value_rows(first.back());
  std::vector<Index> next = first;
  for_each_reached_group(sparse, grouping, [&](Index group, const auto& columns) {
    const Span rows = grouping[group];
    for (Index i = 0; i < rows.count; ++i) {
      sparse.entries().for_each(rows.first + i, [&](int j, double x) { values[next[j] + i] = x; });
    }
    for (const int j : columns) {
      auto own = slice(values, {next[j], rows.count});
      own -= double(own[0]);  // so that a constant becomes exactly 0
      own -= (slice(projection.weight(), rows) * own).sum() / projection.group_weight(group);
      std::iota(&value_rows[next[j]], &value_rows[next[j]] + rows.count, int(rows.first));
      next[j] += rows.count;
    }
  });

  std::vector<ColumnView> columns;
  for (Index j = 0; j < design.cols(); ++j) {
    columns.push_back(
        {values.data() + first[j], 1, value_rows.data() + first[j], first[j + 1] - first[j]});
  }
  const RowMatrix x = projection.residuals(sparse.dense().all_rows());
  for (Index d = 0; d < sparse.dense_columns().size(); ++d) {
    columns[sparse.dense_columns()[d]] = {x.data() + d, x.cols()};
  }
  return Design::read(columns, x.rows(), Constant::kNone);
}

}  // namespace steadfit

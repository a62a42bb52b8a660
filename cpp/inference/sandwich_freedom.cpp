#include "inference/sandwich_freedom.hpp"

namespace steadfit {
namespace {

// In X², no leverage counts as less than this over the number of rows. One surprise in a row that
// holds next to no information would otherwise pass for vast overdispersion.
constexpr double kSlightest = 0.1;

// Sums over rows of cos² times a row's value; from kShareSquared on, of cos⁴.
enum Sum { kSandwich, kUnseen, kShare, kTerm, kShareSquared, kTermSquared, kSums };
enum Pooled { kCount, kSquares, kFourths, kWeighted, kTwiceWeighted, kPearson, kPooledSums };

struct Totals {
  RowMatrix along;  // a row for each Sum
  Eigen::Array<double, kPooledSums, 1> pooled;
  RowMatrix sandwich, unseen;

  Totals() = default;
  Totals(Index count, bool joint) {
    along.setZero(kSums, padded_width(count));
    pooled.setZero();
    sandwich.setZero(joint ? count : 0, padded_width(count));
    unseen = sandwich;
  }

  void operator+=(const Totals& other) {
    along += other.along;
    pooled += other.pooled;
    sandwich += other.sandwich;
    unseen += other.unseen;
  }

  // Calls visit(values, count, their place among all) for each member. Returns the count of all.
  template <class Visit>
  Index for_each_member(const Visit& visit) {
    Index place = 0;
    const auto next = [&](auto& member) {
      visit(member.data(), member.size(), place);
      place += member.size();
    };
    next(along);
    next(pooled);
    next(sandwich);
    next(unseen);
    return place;
  }
  Index size() {
    return for_each_member([](double*, Index, Index) {});
  }
};

// A row of values for each Sum, with an entry for each row of a tile.
using TileValues = Eigen::Array<double, kSums, kTileRows, Eigen::RowMajor>;

// The cosines between some rows of a tile and the contrasts.
class Cosines {
 public:
  explicit Cosines(const RowMatrix& contrasts)
      : contrasts_(contrasts), values_(kTileRows, contrasts.cols()), squares_(values_) {}

  void read(const Tile& directions, const TileArray& squared_length, const TileArray& wanted) {
    const Index width = directions.cols(), count = values_.cols();
    rows_.clear();
    for (Index i = 0; i < wanted.size(); ++i) {
      if (wanted[i] >= 0 && squared_length[i] > 0) rows_.push_back(int(i));
    }
    const double* kept = directions.data();
    if (size() < wanted.size()) {
      gathered_.resize(kTileRows, width);
      kernels.gather_rows(raw_rows(directions), rows_.data(), size(), gathered_.data());
      kept = gathered_.data();
    }
    kernels.set_product({kept, size(), width, 1}, raw_rows(contrasts_), values_.data(), count);
    scale_ = chosen(squared_length).rsqrt();
  }

  // gram += Σ weight · cos cosᵀ
  void add_products(const TileArray& weight, RowMatrix& gram) const {
    if (rows_.empty() || gram.rows() == 0) return;
    const RowMatrix cosines = scale_.matrix().asDiagonal() * values_.topRows(size());
    add_gram(top_rows(cosines, size()), chosen(weight), gram);
  }

  // Adds the first `count` sums. It leaves the cosines unfit for anything else.
  void add(TileValues& weights, Index count, RowMatrix& sums) {
    const Index width = values_.cols(), of_squares = std::min<Index>(count, kShareSquared);
    for (Index k = 0; k < size(); ++k) {
      if (rows_[k] != k) weights.col(k) = weights.col(rows_[k]);
      double* const cosine = values_.data() + k * width;
      double* const squared = squares_.data() + k * width;
      for (Index j = 0; j < width; j += kLanes) {
        const Pack square = (scale_[k] * pack_at(cosine + j)).square();
        pack_at(squared + j) = square;
        pack_at(cosine + j) = square.square();
      }
    }
    kernels.add_product({weights.data(), of_squares, kTileRows, 1},
                        raw_rows(top_rows(squares_, size())), sums.data(), width);
    kernels.add_product({&weights(kShareSquared, 0), count - of_squares, kTileRows, 1},
                        raw_rows(top_rows(values_, size())), sums.data() + kShareSquared * width,
                        width);
  }

 private:
  Index size() const { return rows_.size(); }

  TileArray chosen(const TileArray& values) const {
    if (size() == values.size()) return values;
    TileArray some(size());
    for (Index k = 0; k < some.size(); ++k) some[k] = values[rows_[k]];
    return some;
  }

  const RowMatrix& contrasts_;
  std::vector<int> rows_;
  TileArray scale_;  // from each row's products to its cosines
  RowMatrix gathered_, values_, squares_;
};

struct Pass {
  const Shares& shares;
  const RowUnits& units;
  const EvidenceOptions& options;
  Inflation inflation;
  double least_leverage;

  void add(Span tile, RowMatrix& scratch, Cosines& cosines, Totals& totals) const {
    const RowShares rows = shares.rows(tile, scratch);
    const TileArray zero = TileArray::Zero(tile.count), length = squared_norms(rows.direction);
    const TileArray count = copies_in(shares, units.copies, tile),
                    each = units.copies.size() ? TileArray(count.inverse()) : count;
    const TileArray weight = copies_in(shares, units.weights, tile);
    const double unit = 1 / std::sqrt(options.typical);
    // From here on, everything is for one copy of a row.
    const TileArray leverage = rows.leverage * each, wanted = leverage - options.lightest;
    const TileArray score = rows.score * each * unit;
    const TileArray squared_score = score.square() * length, share = weight * leverage;
    const TileArray pearson = squared_score / leverage.max(least_leverage);

    TileArray residual = score;
    if (rows.residual.size()) {
      residual = rows.residual * each * unit;
    } else if (!shares.has_rank_one_rows()) {
      residual = (pearson * weight).sqrt();
    }
    const TileArray plain = (residual / weight).square(), counted = count * plain;
    totals.pooled += decltype(totals.pooled)(
        count.sum(), counted.sum(), (counted * plain).sum(), (counted * weight).sum(),
        (count * residual.square()).sum(), (count * pearson).sum());

    const TileArray own = (rows.own_leverage.size() ? rows.own_leverage : rows.hat()) * each;
    const TileArray capped =
        own.min(shares.has_rank_one_rows() ? kWholeShare : kLargestSummedLeverage);
    const TileArray room = kWholeShare - capped, inverse = (1 - capped).inverse();
    const TileArray term = where_positive(room, squared_score * inverse.square(), zero);
    const TileArray unseen = where_positive(room, zero, count * share);
    TileArray meat = count * squared_score * inflation(capped);
    if (is_within(units.kind)) meat *= unabsorbed(rows, count);
    const double penalty = options.penalty / options.typical;
    TileValues values;
    const auto set = [&](Sum sum, const auto& each_row) {
      values.row(sum).head(each_row.size()) = each_row;
    };
    const auto add_pseudo = [&](const Tile& direction, const TileArray& size) {
      const TileArray its_length = squared_norms(direction), trace = penalty * size * its_length;
      cosines.read(direction, its_length, wanted);
      cosines.add_products(trace, totals.sandwich);
      set(kSandwich, trace);
      cosines.add(values, 1, totals.along);
    };
    if (penalty > 0) {
      if (rows.pseudo_direction.data() == rows.direction.data()) {
        meat += penalty * rows.pseudo * length;
      } else {
        add_pseudo(rows.pseudo_direction, rows.pseudo);
      }
      for (const auto& more : rows.more_pseudo) {
        add_pseudo(top_rows(more.direction, more.direction.rows()), more.weight);
      }
    }
    meat = where_positive(room, meat, zero);

    cosines.read(rows.direction, length, wanted);
    cosines.add_products(meat, totals.sandwich);
    cosines.add_products(unseen, totals.unseen);
    set(kSandwich, meat);
    set(kUnseen, unseen);
    set(kShare, count * share);
    set(kTerm, count * term);
    set(kShareSquared, count * share.square() * inverse.min(2));
    set(kTermSquared, count * term.square());
    cosines.add(values, kSums, totals.along);
  }
};

// How many equal terms would have this sum and sum of squares.
double effective_count(double sum, double squares) {
  return squares > 0 ? std::max(1.0, square(sum) / squares) : 1;
}

}  // namespace

RowEvidence row_evidence(const Shares& shares, const RowUnits& units, const RowMatrix& contrasts,
                         const EvidenceOptions& options) {
  return evidence_from(evidence_sums(shares, units, contrasts, options), contrasts.rows(), options);
}

Vector evidence_sums(const Shares& shares, const RowUnits& units, const RowMatrix& contrasts,
                     const EvidenceOptions& options) {
  const Design& design = shares.model().design();
  const Index count = contrasts.rows(), width = shares.model().width();
  RowMatrix columns = RowMatrix::Zero(width, padded_width(count));
  columns.topLeftCorner(contrasts.cols(), count) = contrasts.rowwise().normalized().transpose();
  const Pass pass{
      shares, units, options, inflation_of(shares, units.kind, units.copies),
      kSlightest / std::max(options.observations, observation_count(design, units.copies))};
  const double time = 3 * gram_pass_time(design.rows(), width);
  Totals totals = parallel_sum(design.chunks().size(), time, [&](Index c, int) {
    Totals sums(count, options.joint);
    RowMatrix scratch(kTileRows, width);
    Cosines cosines(columns);
    for_each_tile(design.chunks()[c], [&](Span tile) { pass.add(tile, scratch, cosines, sums); });
    return sums;
  });
  Vector flat(totals.size());
  totals.for_each_member(
      [&](double* from, Index size, Index place) { std::copy_n(from, size, flat.data() + place); });
  return flat;
}

RowEvidence evidence_from(const Vector& sums, Index count, const EvidenceOptions& options) {
  Totals totals(count, options.joint);
  if (sums.size() != totals.size()) throw std::invalid_argument("misshapen sums");
  totals.for_each_member(
      [&](double* to, Index size, Index place) { std::copy_n(sums.data() + place, size, to); });
  const auto& [along, pooled, sandwich, unseen] = totals;
  const double kurtosis = pooled[kCount] / effective_count(pooled[kSquares], pooled[kFourths]);
  const double weighting = pooled[kWeighted] > 0 ? pooled[kTwiceWeighted] / pooled[kWeighted] : 1;
  RowEvidence result;
  for (Index j = 0; j < count; ++j) {
    const double squares = along(kShareSquared, j);
    // The shares of all rows, the skipped ones included, sum to 1.
    const double rows = options.lightest > 0 ? std::max(1.0, 1 / squares)
                                             : effective_count(along(kShare, j), squares);
    result.each.push_back({options.typical * along(kSandwich, j), along(kUnseen, j), rows,
                           effective_count(along(kTerm, j), along(kTermSquared, j)), pooled[kCount],
                           kurtosis, weighting, options.typical * pooled[kPearson]});
  }
  if (options.joint) {
    result.sandwich = options.typical * symmetric(sandwich);
    result.unseen = symmetric(unseen);
  }
  return result;
}

}  // namespace steadfit

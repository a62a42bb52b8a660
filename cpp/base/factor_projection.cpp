#include "base/factor_projection.hpp"

#include "base/memory.hpp"
#include "base/sweep.hpp"

namespace steadfit {
namespace {

// Both are relative to a column's length within the groups: the error left in its residuals, and
// the residuals that count as none.
constexpr double kProjectionError = 1e-11, kAbsorbedRemainder = 1e-8;
// A level with less of its weight left than this depends on the levels before it.
constexpr double kDependentLevel = 1e-9;
// Less than this share of a direction's weight is rounding, and a step along it would be huge.
constexpr double kNoCurvature = 1e-14;
constexpr Index kStepsAfterInverting = 5;

}  // namespace

// It works on one column, or on a pack of them side by side.
template <int Lanes>
class FactorProjection::Solver {
 public:
  using Value = Eigen::Array<double, Lanes, 1>;
  using Table = Eigen::Array<double, Lanes, Eigen::Dynamic>;  // a value for each level

  explicit Solver(const FactorProjection& projection)
      : of_(projection), factors_(projection.factors()), levels_(factors_.levels()) {}

  // Rows are `stride` apart in both.
  void write_residuals(const double* x, Index stride, double* out) const {
    const auto given = [=](Index row, auto) -> Value { return Value::Map(x + row * stride); };
    const auto store = [=](Index row, auto, const Value& value, double weight, double* squares) {
      Value::Map(out + row * stride) = value;
      Value::Map(squares) += weight * value.square();
    };
    if (levels_ == 0) return void(over_centred(1, given, store));
    const auto sum = [last = levels_ * Lanes](Index, auto levels, const Value& value, double weight,
                                              double* sums) {
      levels.scatter(weight * value, sums);
      Value::Map(sums + last) += weight * value.square();
    };
    const Table sums = over_centred(levels_ + 1, given, sum);
    const Value within = sums.col(levels_);
    const Table effects = solve(sums.leftCols(levels_), square(kProjectionError) * within);
    const auto less_effects = [=, table = effects.data()](Index row, auto levels) -> Value {
      return given(row, levels) - levels.gather(table);
    };
    const Value left = over_centred(1, less_effects, store);
    for (Index lane = 0; lane < Lanes; ++lane) {
      if (!(within[lane] > 0 && left[lane] <= square(kAbsorbedRemainder) * within[lane])) continue;
      for (Index row = 0; row < factors_.rows(); ++row) {
        if (of_.weight_[row] > 0) out[row * stride + lane] = 0;
      }
    }
  }

  Table solve(Table residual, Value tolerance) const {
    Table solution = Table::Zero(Lanes, levels_);
    const Eigen::ArrayXd weight = of_.level_weight_;
    const Eigen::ArrayXd scale = (weight > 0).select(weight.inverse(), 0.0);
    const auto by_weight = [&](const Table& r) -> Table { return r.rowwise() * scale.transpose(); };
    if (descend(by_weight, affordable_steps(), tolerance, residual, solution)) return solution;
    const RowMatrix& inverse = of_.inverse();
    const auto by_inverse = [&](const Table& r) -> Table {
      Table result(Lanes, levels_);
      for (Index lane = 0; lane < Lanes; ++lane) {
        const Vector own = r.row(lane).transpose();
        for (Index j = 0; j < levels_; ++j) {
          result(lane, j) = kernels.dot(&inverse(j, 0), own.data(), levels_);
        }
      }
      return result;
    };
    descend(by_inverse, kStepsAfterInverting, tolerance, residual, solution);
    return solution;
  }

 private:
  // Preconditioned conjugate gradients. Returns whether every column met its tolerance, which is
  // lifted for one that has only rounding left.
  template <class Precondition>
  bool descend(const Precondition& precondition, Index most_steps, Value& tolerance,
               Table& residual, Table& solution) const {
    Table direction = Table::Zero(Lanes, levels_);
    Value last = Value::Ones();
    const auto weight = of_.level_weight_.array();
    for (Index step = 0;; ++step) {
      const Table scaled = precondition(residual);
      const Value size = (residual * scaled).rowwise().sum();
      const auto is_open = (size > tolerance).eval();
      if (!is_open.any()) return true;
      if (step == most_steps) return false;
      direction = scaled + direction.colwise() * Value(is_open.select(size / last, 0.0));
      const Table image = over_centred(
          levels_, [table = direction.data()](Index, auto levels) { return levels.gather(table); },
          [](Index, auto levels, const Value& value, double weight, double* sums) {
            levels.scatter(weight * value, sums);
          });
      const Value curvature = (direction * image).rowwise().sum();
      const Value least =
          kNoCurvature * (direction.square().rowwise() * weight.transpose()).rowwise().sum();
      tolerance = (curvature > least).select(tolerance, kInfinity);
      const Value length = (is_open && curvature > least).select(size / curvature, 0.0);
      solution += direction.colwise() * length;
      residual -= image.colwise() * length;
      last = size;
    }
  }

  // As many as cost about what S and its inverse do.
  Index affordable_steps() const {
    constexpr double kFewest = 20, kTimeForAPair = 1, kTimeForATriple = 0.04;
    const double rows = double(factors_.rows()), levels = double(levels_);
    const double in_a_group = std::min(levels, factors_.ways() * rows / of_.group_weight_.size());
    const double inverting = kTimeForAPair * of_.group_weight_.size() * square(in_a_group) +
                             kTimeForATriple * levels * levels * levels;
    return Index(kFewest + inverting / pass_time());
  }

  double pass_time() const { return 3.0 * (1 + factors_.ways()) * factors_.rows(); }

  // One row's levels. Their count is a constant of the type where there is only one.
  template <class Count>
  struct Levels {
    const int* first;
    Count count;

    Value gather(const double* table) const {
      Value sum = Value::Map(table + first[0] * Lanes);
      for (Index way = 1; way < count; ++way) sum += Value::Map(table + first[way] * Lanes);
      return sum;
    }
    void scatter(const Value& value, double* table) const {
      for (Index way = 0; way < count; ++way) Value::Map(table + first[way] * Lanes) += value;
    }
  };

  // Hands each row's source(row, levels), less its group's mean, to the sink, and returns the sums
  // that the sink makes.
  template <class Source, class Sink>
  Table over_centred(Index sums, const Source& source, const Sink& sink) const {
    return parallel_sum(factors_.runs().size(), pass_time(), [&](Index r, int) {
      Table sum = Table::Zero(Lanes, sums);
      const auto with = [&](auto ways) {
        centre(factors_.runs()[r], ways, source, sink, sum.data());
      };
      factors_.ways() == 1 ? with(std::integral_constant<Index, 1>()) : with(factors_.ways());
      checkpoint();
      return sum;
    });
  }

  // Values are measured from the group's first with weight, so that a constant becomes exactly 0.
  // Everything is copied, or each store to the sums would force it to be read again.
  template <class Count, class Source, class Sink>
  [[gnu::flatten]] void centre(Span run, Count ways, Source source, Sink sink, double* sums) const {
    const double* const weight = of_.weight_.data();
    const int* const all_levels = factors_.levels_of(0);
    const auto levels = [=](Index row) { return Levels<Count>{all_levels + row * ways, ways}; };
    for (Index group = run.first; group < run.end(); ++group) {
      const Span rows = factors_.grouping()[group];
      const double scale = 1 / of_.group_weight_[group];
      Index first = rows.first;
      while (weight[first] == 0 && first + 1 < rows.end()) ++first;
      const Value origin = source(first, levels(first));
      Value mean = Value::Zero();
      for (Index row = first + 1; row < rows.end(); ++row) {
        mean += weight[row] * (source(row, levels(row)) - origin);
      }
      mean *= scale;
      for (Index row = rows.first; row < rows.end(); ++row) {
        sink(row, levels(row), (source(row, levels(row)) - origin) - mean, weight[row], sums);
      }
    }
  }

  const FactorProjection& of_;
  const Factors& factors_;
  const Index levels_;
};

FactorProjection::FactorProjection(std::shared_ptr<const Factors> factors, Vector weight)
    : factors_(std::move(factors)),
      weight_(std::move(weight)),
      group_weight_(factors_->grouping().count()),
      level_weight_(Vector::Zero(factors_->levels())) {
  for (Index group = 0; group < group_weight_.size(); ++group) {
    group_weight_[group] = slice(weight_, factors_->grouping()[group]).sum();
  }
  for (Index way = 0; way < factors_->ways(); ++way) {
    for (Index row = 0; row < weight_.size(); ++row) {
      level_weight_[factors_->levels_of(row)[way]] += weight_[row];
    }
  }
}

RowMatrix FactorProjection::residuals(const Tile& x) const {
  auto result = allocate<RowMatrix>(x.rows(), x.cols());
  result.bottomRows(x.rows() - weight_.size()).setZero();
  for (Index j = 0; j < x.cols(); j += kLanes) {
    Solver<kLanes>(*this).write_residuals(x.data() + j, x.cols(), result.data() + j);
  }
  return result;
}

Vector FactorProjection::residuals(const Vector& y) const {
  auto result = allocate<Vector>(y.size());
  result.tail(y.size() - weight_.size()).setZero();
  Solver<1>(*this).write_residuals(y.data(), 1, result.data());
  return result;
}

Vector FactorProjection::solve(const Vector& right, double tolerance) const {
  return Solver<1>(*this).solve(right.transpose(), Solver<1>::Value(tolerance)).transpose();
}

void FactorProjection::tally_means(Index group, LevelTally& tally) const {
  const Span rows = factors_->grouping()[group];
  const double scale = 1 / group_weight_[group];
  for (Index row = rows.first; row < rows.end(); ++row) {
    for (Index way = 0; way < factors_->ways(); ++way) {
      tally.add(factors_->levels_of(row)[way], scale * weight_[row]);
    }
  }
}

// S = Σ_rows w d dᵀ − Σ_groups W d̄ d̄ᵀ
const RowMatrix& FactorProjection::inverse() const {
  const std::lock_guard lock(mutex_);
  if (inverse_rank_ >= 0) return inverse_;
  const Index size = padded_width(factors_->levels()), ways = factors_->ways();
  inverse_ = allocate<RowMatrix>(size, size);
  inverse_.setZero();
  LevelTally means(size);
  for (Index group = 0; group < group_weight_.size() && ways > 0; ++group) {
    const Span rows = factors_->grouping()[group];
    for (Index row = rows.first; row < rows.end(); ++row) {
      const int* const levels = factors_->levels_of(row);
      for (Index a = 0; a < ways; ++a) {
        for (Index b = 0; b <= a; ++b) inverse_(levels[a], levels[b]) += weight_[row];
      }
    }
    tally_means(group, means);
    for (Index a = 0; a < means.size(); ++a) {
      for (Index b = 0; b <= a; ++b) {
        const auto [low, high] = std::minmax(means.levels[a], means.levels[b]);
        inverse_(high, low) -= group_weight_[group] * means.sums[a] * means.sums[b];
      }
    }
    means.clear();
    if (group % kTileRows == 0) checkpoint();
  }
  inverse_rank_ = invert_semidefinite(inverse_, kDependentLevel * padded(level_weight_));
  return inverse_;
}

// h = w (1/W + (d − d̄)ᵀS⁻(d − d̄))
const Vector& FactorProjection::leverages() const {
  const std::lock_guard lock(mutex_);
  if (leverages_.size()) return leverages_;
  const RowMatrix& inverse = this->inverse();
  Vector leverages(weight_.size());
  const double time = 20.0 * factors_->ways() * weight_.size();
  parallel_for(factors_->runs().size(), time, [&](Index r, int) {
    LevelTally means(factors_->levels());
    std::vector<double> pulled;  // S⁻ d̄, at the group's levels
    const Span run = factors_->runs()[r];
    for (Index group = run.first; group < run.end(); ++group) {
      tally_means(group, means);
      pulled.assign(means.size(), 0);
      double shared = 1 / group_weight_[group];
      for (Index a = 0; a < means.size(); ++a) {
        const double* const line = &inverse(means.levels[a], 0);
        for (Index b = 0; b < means.size(); ++b) pulled[a] += line[means.levels[b]] * means.sums[b];
        shared += means.sums[a] * pulled[a];
      }
      const Span rows = factors_->grouping()[group];
      for (Index row = rows.first; row < rows.end(); ++row) {
        const int* const levels = factors_->levels_of(row);
        double own = 0;
        for (Index a = 0; a < factors_->ways(); ++a) {
          own -= 2 * pulled[means.place_of(levels[a])];
          for (Index b = 0; b < factors_->ways(); ++b) own += inverse(levels[a], levels[b]);
        }
        leverages[row] = std::clamp(weight_[row] * (shared + own), 0.0, 1.0);
      }
      means.clear();
      if (group % kTileRows == 0) checkpoint();
    }
  });
  return leverages_ = std::move(leverages);
}

Index FactorProjection::rank() const {
  const Index groups = group_weight_.size();
  if (factors_->ways() == 0) return groups;
  if (factors_->ways() == 1) return groups + factors_->levels() - factors_->components();
  inverse();
  return groups + inverse_rank_;
}

}  // namespace steadfit

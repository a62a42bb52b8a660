#include "base/tiles.hpp"

#include "base/unroll.hpp"

namespace steadfit {
namespace {

// A block of sums this tall and wide fills three quarters of the registers.
constexpr int kBlockRows = kRegisterLanes, kBlockPacks = packs_in(3);

// Adds neighbours until each of `count` registers has become one value. Compilers do that for many
// at once, which is cheaper than adding up each register's own lanes.
template <Index Lanes = kRegisterLanes>
void fold(const double* __restrict lanes, Index count, double* __restrict out) {
  if constexpr (Lanes == 2) {
    for (Index i = 0; i < count; ++i) out[i] = lanes[2 * i] + lanes[2 * i + 1];
  } else {
    EIGEN_ALIGN_MAX double halved[kTileRows * Lanes / 2];
    fold<2>(lanes, count * Lanes / 2, halved);
    fold<Lanes / 2>(halved, count, out);
  }
}

TileArray lane_sums(const Register* registers, Index count) {
  TileArray sums(count);
  fold(registers->data(), count, sums.data());
  return sums;
}

// Σ_j x[i, j] · y[i, j] for each row i, where y's rows are `y_stride` apart.
template <bool FetchesNext>
[[gnu::flatten]] TileArray dot_each(const Tile& x, const double* y, Index y_stride) {
  const Index rows = x.rows(), width = x.cols();
  if (width == 0) return TileArray::Zero(rows);
  Register sums[kTileRows];
  in_blocks<packs_in(4)>(width / kLanes, [&](Index pack, auto packs) {
    using Part = Strip<decltype(packs)::value>;
    const double *a = x.data() + pack * kLanes, *b = y + pack * kLanes;
    for (Index i = 0; i < rows; ++i, a += width, b += y_stride) {
      Register sum = Register::Zero();
      unroll<Part::kRegisters>([&](int r) {
        if (FetchesNext) Upcoming(a, width).fetch(r * kRegisterLanes);
        sum += Part::load(a, r) * Part::load(b, r);
      });
      if (pack > 0) sum += sums[i];
      sums[i] = sum;
    }
  });
  return lane_sums(sums, rows);
}

// out[f, packs] += Σ_rows factors[row, f] · x[row, packs], for Factors × Packs sums at once.
template <int Factors, int Packs>
[[gnu::flatten]] EIGEN_DONT_INLINE void add_products(const double* factors, Index factor_stride,
                                                     const double* x, Index rows, Index width,
                                                     double* out) {
  using Part = Strip<Packs>;
  constexpr int kAcross = Part::kRegisters, kSums = Factors * kAcross;
  // A few sums would each wait on their last addition, so alternate rows get their own.
  constexpr int kWays = kSums <= 4 ? 2 : 1;
  Register sum[kWays * kSums];
  unroll<kWays * kSums>([&](int s) { sum[s].setZero(); });
  in_blocks<kWays>(rows, [&](Index, auto ways) {
    unroll<decltype(ways)::value>([&](int way) {
      unroll<kSums>([&](int s) {
        sum[way * kSums + s] += factors[s / kAcross] * Part::load(x, s % kAcross);
      });
      x += width;
      factors += factor_stride;
    });
  });
  unroll<kWays * kSums>([&](int s) {
    double* const row = out + s % kSums / kAcross * width;
    Part::store(row, s % kAcross, Part::load(row, s % kAcross) + sum[s]);
  });
}

// x · root, where the root is upper triangular but for `lead` columns of zeros in front.
struct Whitening {
  const Tile& x;
  const RowMatrix& root;
  Index lead;
  Upcoming upcoming;
};

enum class Keep {
  kProduct,
  kSquares,  // one register for each row, whose lanes sum to the product's squared norm
};

// Each register of columns needs the root's rows only down to its own last column.
template <Keep Kept, int Rows, int Packs>
[[gnu::flatten]] EIGEN_DONT_INLINE void whiten_block(const Whitening& job, Index row, Index column,
                                                     double* out) {
  using Part = Strip<Packs>;
  constexpr int kAcross = Part::kRegisters, kSums = Rows * kAcross;
  const Index width = job.x.cols(), depth = job.root.rows(), root_width = job.root.cols();
  const Index lead = job.lead;
  const double *const x = job.x.data() + row * width, *factors = job.root.data() + column;
  unroll<kSums>([&, upcoming = job.upcoming](int s) {
    upcoming.fetch((row + s / kAcross) * width + column + s % kAcross * kRegisterLanes);
  });
  Register sum[kSums];
  unroll<kSums>([&](int s) { sum[s].setZero(); });
  Index k = 0;
  unroll<kAcross>([&](int lowest) {
    const Index end = std::min(depth, column + (lowest + 1) * kRegisterLanes - lead);
    for (; k < end; ++k, factors += root_width) {
      unroll<kSums>([&](int s) {
        if (s % kAcross >= lowest)
          sum[s] += x[s / kAcross * width + k] * Part::load(factors, s % kAcross);
      });
    }
  });
  if constexpr (Kept == Keep::kProduct) {
    out += row * width + column;
    unroll<kSums>([&](int s) { Part::store(out + s / kAcross * width, s % kAcross, sum[s]); });
  } else {
    out += row * kRegisterLanes;
    Register squares[Rows];
    unroll<Rows>([&](int i) { squares[i].setZero(); });
    unroll<kSums>([&](int s) { squares[s / kAcross] += sum[s] * sum[s]; });
    if (column > 0)
      unroll<Rows>([&](int i) { squares[i] += Register::Map(out + i * kRegisterLanes); });
    unroll<Rows>([&](int i) { Register::Map(out + i * kRegisterLanes) = squares[i]; });
  }
}

template <Keep Kept>
void whiten_blocks(const Whitening& job, double* out) {
  in_blocks<kBlockPacks>(job.root.cols() / kLanes, [&](Index pack, auto packs) {
    in_blocks<kBlockRows>(job.x.rows(), [&](Index row, auto rows) {
      whiten_block<Kept, decltype(rows)::value, decltype(packs)::value>(job, row, pack * kLanes,
                                                                        out);
    });
  });
}

template <int Step>
[[gnu::flatten]] void recur(const Tile& x, const double* keep, const double* weight, Span part,
                            Vector& state, RowMatrix& out) {
  const Index width = x.cols();
  in_blocks<packs_in(5)>(width / kLanes, [&](Index pack, auto packs) {
    using Part = Strip<decltype(packs)::value>;
    const double* const from = x.data() + pack * kLanes;
    double *const to = out.data() + pack * kLanes, *const stored = state.data() + pack * kLanes;
    Register running[Part::kRegisters];
    unroll<Part::kRegisters>([&](int r) { running[r] = Part::load(stored, r); });
    for (Index left = part.count, i = Step > 0 ? part.first : part.end() - 1; left--; i += Step) {
      const Register kept = Register::Constant(keep[i]), added = Register::Constant(weight[i]);
      unroll<Part::kRegisters>([&](int r) {
        const Register value = Part::load(from + i * width, r);
        if constexpr (Step > 0) {
          Part::store(to + i * width, r, value - running[r]);
        } else {
          Part::store(to + i * width, r, running[r]);
        }
        running[r] = multiply_add(kept, running[r], added * value);
      });
    }
    unroll<Part::kRegisters>([&](int r) { Part::store(stored, r, running[r]); });
  });
}

}  // namespace

Vector padded(const Vector& vector) {
  Vector result = Vector::Zero(padded_width(vector.size()));
  result.head(vector.size()) = vector;
  return result;
}

RowMatrix padded(const Matrix& matrix) {
  RowMatrix result = RowMatrix::Zero(matrix.rows(), padded_width(matrix.cols()));
  result.leftCols(matrix.cols()) = matrix;
  return result;
}

Tile gather_rows(const Tile& all, const Indices& list, Span part, RowMatrix& scratch) {
  constexpr Index kRowsAhead = 16;
  const Index width = all.cols();
  double* to = scratch.data();
  for (Index k = part.first; k < part.end(); ++k, to += width) {
    const double* const from = all.data() + list[k] * width;
    const double* const later = all.data() + list[std::min(k + kRowsAhead, part.end() - 1)] * width;
    for (Index j = 0; j < width; j += kLanes) {
      Eigen::internal::prefetch(later + j);
      pack_at(to + j) = pack_at(from + j);
    }
  }
  return top_rows(scratch, part.count);
}

TileArray multiply(const Tile& x, const Vector& coefficients) {
  return dot_each<true>(x, coefficients.data(), 0);
}

TileArray dot_rows(const Tile& x, const Tile& y) { return dot_each<false>(x, y.data(), y.cols()); }

void add_rows(const Tile& x, const TileArray& weight, Vector& sum) {
  in_blocks<packs_in(6)>(x.cols() / kLanes, [&](Index pack, auto packs) {
    add_products<1, decltype(packs)::value>(weight.data(), 1, x.data() + pack * kLanes, x.rows(),
                                            x.cols(), &sum[pack * kLanes]);
  });
}

void add_gram(const Tile& x, const TileArray& weight, RowMatrix& gram, Upcoming upcoming) {
  const Index rows = x.rows(), width = x.cols();
  const double* const values = x.data();
  Register weighted[kTileRows];
  in_blocks<kBlockRows>(gram.rows(), [&](Index j, auto factors) {
    constexpr int kFactors = decltype(factors)::value;
    for (Index i = 0; i < rows; ++i) {
      upcoming.fetch(i * width + j);
      weighted[i] = weight[i] * Strip<divide_up(kFactors, kLanes)>::load(values + i * width + j, 0);
    }
    in_blocks<kBlockPacks>(divide_up(j + kFactors, kLanes), [&](Index pack, auto packs) {
      add_products<kFactors, decltype(packs)::value>(weighted->data(), kRegisterLanes,
                                                     values + pack * kLanes, rows, width,
                                                     &gram(j, pack * kLanes));
    });
  });
}

Matrix symmetric(const RowMatrix& gram) {
  return gram.leftCols(gram.rows()).selfadjointView<Eigen::Lower>();
}

Tile whiten(const Tile& x, const RowMatrix& root, RowMatrix& scratch, Upcoming upcoming) {
  whiten_blocks<Keep::kProduct>({x, root, 0, upcoming}, scratch.data());
  return top_rows(scratch, x.rows());
}

void recur_forwards(const Tile& x, const double* keep, const double* weight, Span part,
                    Vector& state, RowMatrix& out) {
  recur<+1>(x, keep, weight, part, state, out);
}

void recur_backwards(const Tile& x, const double* keep, const double* weight, Span part,
                     Vector& state, RowMatrix& out) {
  recur<-1>(x, keep, weight, part, state, out);
}

// Padding in front takes the place of the root's shortest columns, not of its longest.
QuadraticForm::QuadraticForm(const Matrix& root)
    : root_(RowMatrix::Zero(root.rows(), divide_up(root.cols(), kRegisterLanes) * kRegisterLanes)) {
  root_.rightCols(root.cols()) = root;
}

TileArray QuadraticForm::operator()(const Tile& x) const {
  if (x.cols() == 0) return TileArray::Zero(x.rows());
  Register squares[kTileRows];
  const Index lead = root_.cols() - root_.rows();
  whiten_blocks<Keep::kSquares>({x, root_, lead, Upcoming::after(x)}, squares->data());
  return lane_sums(squares, x.rows());
}

}  // namespace steadfit

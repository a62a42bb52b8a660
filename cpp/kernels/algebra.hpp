// Long vectors, and the algebra of square matrices.
#pragma once

#include "kernels/unroll.hpp"

namespace steadfit {
namespace {

// The sum of term(load), where load(array) gives some of the array's values. The order of the
// additions depends on the count alone.
template <class Term>
EIGEN_ALWAYS_INLINE double sum_of(Index count, const Term& term) {
  constexpr int kWays = 4;
  Register sums[kWays];
  unroll<kWays>([&](int way) { sums[way].setZero(); });
  Index i = 0;
  const auto add_to = [&](int way) {
    sums[way] += term([i](const double* values) { return Register::Map(values + i); });
    i += kRegisterLanes;
  };
  while (i + kWays * kRegisterLanes <= count) unroll<kWays>(add_to);
  while (i + kRegisterLanes <= count) add_to(0);
  double sum = ((sums[0] + sums[1]) + (sums[2] + sums[3])).sum();
  for (; i < count; ++i) sum += term([i](const double* values) { return values[i]; });
  return sum;
}

[[gnu::flatten]] double dot(const double* a, const double* b, Index count) {
  return sum_of(count, [=](const auto& load) { return load(a) * load(b); });
}

[[gnu::flatten]] double weighted_squares(const double* x, double centre, const double* weight,
                                         Index count) {
  return sum_of(count, [=](const auto& load) {
    return (load(x) - centre) * (load(x) - centre) * load(weight);
  });
}

void add_scaled(double factor, const double* __restrict x, Index count, double* __restrict sum) {
  for (Index i = 0; i < count; ++i) sum[i] += factor * x[i];
}

// Vectors that are solved together share their reads of the triangle.
constexpr int kSolvedTogether = 4;

// Solves entries [first, end) of Count vectors in  x · upper = (what x holds).
template <int Count>
[[gnu::flatten]] EIGEN_DONT_INLINE void substitute(const double* upper, Index size, Index first,
                                                   Index end, double* x, Index stride) {
  for (Index j = first; j < end; ++j) {
    const double* const column = upper + j * size;
    Register sums[Count];
    unroll<Count>([&](int r) { sums[r].setZero(); });
    Index k = 0;
    for (; k + kRegisterLanes <= j; k += kRegisterLanes) {
      unroll<Count>(
          [&](int r) { sums[r] += Register::Map(column + k) * Register::Map(x + r * stride + k); });
    }
    double rest[Count];
    unroll<Count>([&](int r) { rest[r] = x[r * stride + j] - sums[r].sum(); });
    for (; k < j; ++k) unroll<Count>([&](int r) { rest[r] -= column[k] * x[r * stride + k]; });
    unroll<Count>([&](int r) { x[r * stride + j] = rest[r] / column[j]; });
  }
}

// The first `end` entries of each of `count` vectors.
void substitute_all(const double* upper, Index size, Index end, double* x, Index count,
                    Index stride) {
  Index i = 0;
  for (; i + kSolvedTogether <= count; i += kSolvedTogether) {
    substitute<kSolvedTogether>(upper, size, 0, end, x + i * stride, stride);
  }
  for (; i < count; ++i) substitute<1>(upper, size, 0, end, x + i * stride, stride);
}

void divide_by_upper(const double* upper, Index size, double* x, Index rows, Index stride) {
  substitute_all(upper, size, size, x, rows, stride);
}

// Above its diagonal, each column of R is the matrix's, divided by the part of R before it.
bool cholesky(double* matrix, Index size) {
  for (Index first = 0; first < size; first += kSolvedTogether) {
    const Index count = std::min<Index>(kSolvedTogether, size - first);
    substitute_all(matrix, size, first, matrix + first * size, count, size);
    for (Index j = first; j < first + count; ++j) {
      double* const column = matrix + j * size;
      substitute<1>(matrix, size, first, j, column, size);
      const double pivot = column[j] - dot(column, column, j);
      if (!(pivot > 0)) return false;
      column[j] = std::sqrt(pivot);
    }
  }
  return true;
}

// A few columns at once, so that each column of the triangle is fetched once for them all.
void upper_inverse(const double* upper, Index size, double* inverse) {
  constexpr Index kColumns = 16;
  for (Index first = 0; first < size; first += kColumns) {
    const Index end = std::min(first + kColumns, size);
    for (Index k = end - 1; k >= 0; --k) {
      const double* const above = upper + k * size;
      const double reciprocal = 1 / above[k];
      for (Index j = std::max(first, k); j < end; ++j) {
        double* const column = inverse + j * size;
        if (column[k] != 0) add_scaled(-(column[k] *= reciprocal), above, k, column);
      }
    }
  }
}

// Height rows of Packs packs, summed in registers.
template <bool Adds, int Height, int Packs>
EIGEN_ALWAYS_INLINE void product_block(Strided a, Rows b, double* out, Index stride) {
  using Part = Strip<Packs>;
  constexpr int kAcross = Part::kRegisters, kSums = Height * kAcross;
  Register sum[kSums];
  unroll<kSums>([&](int s) {
    sum[s].setZero();
    if (Adds) sum[s] = Part::load(out + s / kAcross * stride, s % kAcross);
  });
  for (Index step = 0; step < b.count; ++step) {
    const double *const left = a.data + step * a.column_stride, *const right =
                                                                    b.data + step * b.width;
    unroll<kSums>([&](int s) {
      sum[s] += left[s / kAcross * a.row_stride] * Part::load(right, s % kAcross);
    });
  }
  unroll<kSums>([&](int s) { Part::store(out + s / kAcross * stride, s % kAcross, sum[s]); });
}

template <bool Adds, int Height>
EIGEN_ALWAYS_INLINE void product_rows(Strided a, Rows b, double* out, Index stride) {
  const auto block = [&](Index pack, auto packs) {
    const Rows part{b.data + pack * kLanes, b.count, b.width};
    product_block<Adds, Height, decltype(packs)::value>(a, part, out + pack * kLanes, stride);
  };
  // One register across has too few sums to keep the processor busy, so 3 + 1 become 2 + 2.
  const Index all = b.width / kLanes;
  const bool leaves_one = all > packs_in(3) && all % packs_in(3) == packs_in(1);
  const Index in_threes = leaves_one ? all - packs_in(4) : all;
  in_blocks<packs_in(3)>(in_threes, block);
  in_blocks<packs_in(2)>(all, block, in_threes);
}

template <bool Adds>
[[gnu::flatten]] void product(Strided a, Rows b, double* out, Index stride) {
  constexpr int kHeight = 4;
  const auto from_row = [&](Index i) {
    return Strided{a.data + i * a.row_stride, a.rows - i, a.row_stride, a.column_stride};
  };
  Index i = 0;
  for (; i + kHeight <= a.rows; i += kHeight) {
    product_rows<Adds, kHeight>(from_row(i), b, out + i * stride, stride);
  }
  for (; i < a.rows; ++i) product_rows<Adds, 1>(from_row(i), b, out + i * stride, stride);
}

// Calls body(row, column, position) for the top left of each block of a triangle.
template <class Body>
EIGEN_ALWAYS_INLINE void for_each_block(Index width, const Body& body) {
  for (Index i = 0, position = 0; i < width; i += kLanes) {
    for (Index j = 0; j <= i; j += kLanes, position += kLanes * kLanes) body(i, j, position);
  }
}

[[gnu::flatten]] void add_square(const double* x, Index width, double keep, double weight,
                                 double* triangle) {
  for_each_block(width, [=](Index i, Index j, Index at) {
    const Pack weighted = weight * pack_at(x + j);
    for (Index r = 0; r < kLanes; ++r, at += kLanes) {
      pack_at(triangle + at) = keep * pack_at(triangle + at) + x[i + r] * weighted;
    }
  });
}

[[gnu::flatten]] void add_cross(const double* x, const double* y, Index width, double weight,
                                double factor, const double* other, double* triangle) {
  for_each_block(width, [=](Index i, Index j, Index at) {
    const Pack x_j = pack_at(x + j), deviation = weight * x_j - pack_at(y + j);
    for (Index r = 0; r < kLanes; ++r, at += kLanes) {
      pack_at(triangle + at) +=
          x[i + r] * deviation - y[i + r] * x_j + factor * pack_at(other + at);
    }
  });
}

}  // namespace
}  // namespace steadfit

#include "solve/level_information.hpp"

#include "base/chunks.hpp"
#include "base/linalg.hpp"

namespace steadfit {
namespace {

// Eigen would copy a list of indices at each use, unless it is a map.
auto listed(const Indices& list) { return Indices::Map(list.data(), list.size()); }

// M · values and Mᵀ · values.
Vector means_times(const LevelInformation& information, const Vector& values) {
  const Vector padded_values = padded(values);
  Vector products(information.weight.size());
  for_each_tile({0, products.size()}, [&](Span tile) {
    slice(products, tile) = multiply(tile_at(information.means, tile), padded_values);
  });
  return products;
}

Vector sum_of_means(const LevelInformation& information, const Vector& values) {
  Vector sum = Vector::Zero(information.means.cols());
  add_rows(top_rows(information.means, values.size()), values.data(), sum);
  return sum.head(information.layout->rest.size());
}

// Calls body(i, j, L_ij) above L's diagonal, for each block's rows in order or backwards.
template <class Body>
void for_each_coupling(const RowMatrix& blocks, bool backwards, const Body& body) {
  const Index size = blocks.cols();
  for (Index first = 0; size > 1 && first < blocks.rows(); first += size) {
    for (Index count = 0; count < size; ++count) {
      const Index i = backwards ? size - 1 - count : count;
      for (Index j = i + 1; j < size; ++j) body(first + i, first + j, blocks(first + i, j));
    }
  }
}

// Calls body(parameters, C) for each level, where C Cᵀ is their variance were the rest known.
template <class Body>
void for_each_own_root(const LevelInformation& information, const Body& body) {
  const Index size = std::max<Index>(1, information.blocks.cols());
  Matrix root(size, size);
  for (Index first = 0; first < information.weight.size(); first += size) {
    root = information.weight.segment(first, size).cwiseSqrt().cwiseInverse().asDiagonal();
    for (Index i = size - 1; i >= 0; --i) {
      for (Index j = i + 1; j < size; ++j) {
        root.row(i) -= information.blocks(first + i, j) * root.row(j);
      }
    }
    body(Indices::Map(&information.layout->levels[first], size), root);
  }
}

// I⁻¹ is the levels' own variances plus V Vᵀ, where this V has a column for each of the rest.
Matrix root_of_rest(const LevelInformation& information, const Matrix& root) {
  const Index size = information.layout->size();
  Matrix columns(size, root.cols());
  for (Index k = 0; k < root.cols(); ++k) {
    columns.col(k) = information.unwhitened(root, Vector::Unit(size, k));
  }
  return columns;
}

}  // namespace

Vector LevelLayout::move_to(const LevelPeak& peak) const {
  if (peak.direction.size()) return peak.shift * peak.direction;
  if (peak.level < levels.size()) return peak.shift * Vector::Unit(size(), levels[peak.level]);
  Vector move = Vector::Zero(size());
  if (intercept != 0) move[rest[0]] = peak.shift / intercept;
  move(levels).setConstant(-peak.shift);
  return move;
}

Vector LevelInformation::times(const Matrix& within, const Vector& step) const {
  const Vector rest = step(listed(layout->rest));
  Vector own = step(listed(layout->levels));
  for_each_coupling(blocks, false, [&](Index i, Index j, double l) { own[i] += l * own[j]; });
  own = weight.cwiseProduct(own + means_times(*this, rest));
  Vector result(step.size());
  result(listed(layout->rest)) = Vector(within * rest + sum_of_means(*this, own));
  for_each_coupling(blocks, true, [&](Index i, Index j, double l) { own[j] += l * own[i]; });
  result(listed(layout->levels)) = own;
  return result;
}

Vector LevelInformation::whitened(const Matrix& root, const Vector& gradient) const {
  Vector own = gradient(listed(layout->levels));
  for_each_coupling(blocks, false, [&](Index i, Index j, double l) { own[j] -= l * own[i]; });
  const Vector rest = gradient(listed(layout->rest)) - sum_of_means(*this, own);
  Vector result(gradient.size());
  result.head(rest.size()) = root.transpose() * rest;
  result.tail(weight.size()) = own.array() / weight.array().sqrt();
  return result;
}

Vector LevelInformation::unwhitened(const Matrix& root, const Vector& whitened) const {
  const Vector rest = root * whitened.head(root.cols());
  Vector own = means_times(*this, rest);
  own = whitened.tail(weight.size()).cwiseQuotient(weight.cwiseSqrt()) - own;
  for_each_coupling(blocks, true, [&](Index i, Index j, double l) { own[i] -= l * own[j]; });
  Vector result(whitened.size());
  result(listed(layout->rest)) = rest;
  result(listed(layout->levels)) = own;
  return result;
}

Vector LevelInformation::rest_diagonal(const Matrix& within) const {
  Vector diagonal = within.diagonal();
  for (Index g = 0; g < weight.size(); ++g) {
    diagonal += weight[g] * means.row(g).head(diagonal.size()).transpose().cwiseAbs2();
  }
  return diagonal;
}

Matrix LevelInformation::dense(const Matrix& within) const {
  Matrix information(layout->size(), layout->size());
  information.setZero();
  for (const int j : layout->rest) {
    information.col(j) = times(within, Vector::Unit(layout->size(), j));
    information.row(j) = information.col(j).transpose().eval();
  }
  for_each_own_root(*this, [&](const auto& own, const Matrix& root) {
    const Matrix factor = upper_inverse(root);
    information(own, own) = factor.transpose().lazyProduct(factor);
  });
  return information;
}

Matrix LevelInformation::dense_inverse(const Matrix& root) const {
  const Matrix columns = root_of_rest(*this, root);
  Matrix inverse = product(columns, columns.transpose());
  for_each_own_root(*this, [&](const auto& own, const Matrix& own_root) {
    inverse(own, own) += own_root.lazyProduct(own_root.transpose());
  });
  return inverse;
}

// Plane rotations fold V into the levels' own roots from the last row up, in O(p² r).
Matrix LevelInformation::dense_root(const Matrix& root) const {
  const Index size = layout->size();
  Matrix upper = Matrix::Zero(size, size), spare = root_of_rest(*this, root);
  for_each_own_root(*this,
                    [&](const auto& own, const Matrix& own_root) { upper(own, own) = own_root; });
  for (Index j = size - 1; j >= 0; --j) {
    checkpoint();
    for (Index k = 0; k < spare.cols(); ++k) {
      if (spare(j, k) == 0) continue;
      const double length = std::hypot(upper(j, j), spare(j, k));
      const double cosine = upper(j, j) / length, sine = spare(j, k) / length;
      double *const kept = &upper(0, j), *const folded = &spare(0, k);
      for (Index i = 0; i < j; ++i) {
        const double a = kept[i], b = folded[i];
        kept[i] = cosine * a + sine * b;
        folded[i] = cosine * b - sine * a;
      }
      upper(j, j) = length;
    }
  }
  return upper;
}

}  // namespace steadfit

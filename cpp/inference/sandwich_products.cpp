#include "inference/sandwich_products.hpp"

#include "base/task.hpp"

namespace steadfit {
namespace {

// The left factor, which is read one entry at a time and so may as well be transposed.
struct Left {
  const double* data;
  Index row_stride, column_stride;
};

// Four rows of Packs packs, summed in registers.
template <int Packs, bool Adds>
EIGEN_ALWAYS_INLINE void product_block(Left a, const double* b, Index depth, Index width,
                                       double* out) {
  const Pack zero = Pack::Zero();
  Pack sum[kLanes][Packs];
  for (int i = 0; i < kLanes; ++i) {
    for (int j = 0; j < Packs; ++j)
      sum[i][j] = pack_at(Adds ? out + i * width + j * kLanes : zero.data());
  }
  for (Index step = 0; step < depth; ++step, a.data += a.column_stride, b += width) {
    for (int i = 0; i < kLanes; ++i) {
      const double factor = a.data[i * a.row_stride];
      for (int j = 0; j < Packs; ++j) sum[i][j] += factor * pack_at(b + j * kLanes);
    }
  }
  for (int i = 0; i < kLanes; ++i) {
    for (int j = 0; j < Packs; ++j) pack_at(out + i * width + j * kLanes) = sum[i][j];
  }
}

template <bool Adds>
void product(Left a, const double* b, Index depth, RowMatrix& out) {
  constexpr Index kRowsBetweenCheckpoints = 64;
  const Index width = out.cols();
  for (Index i = 0; i < out.rows(); i += kLanes, a.data += kLanes * a.row_stride) {
    if ((i + kLanes) % kRowsBetweenCheckpoints == 0) checkpoint();
    Index j = 0;
    for (; j + 3 * kLanes <= width; j += 3 * kLanes) {
      product_block<3, Adds>(a, b + j, depth, width, &out(i, j));
    }
    if (width - j == 2 * kLanes) product_block<2, Adds>(a, b + j, depth, width, &out(i, j));
    if (width - j == kLanes) product_block<1, Adds>(a, b + j, depth, width, &out(i, j));
  }
}

}  // namespace

void set_product(const RowMatrix& a, const RowMatrix& b, RowMatrix& out) {
  out.resize(a.rows(), b.cols());
  product<false>({a.data(), a.cols(), 1}, b.data(), b.rows(), out);
}

void add_inner_product(const Tile& a, const Tile& b, RowMatrix& out) {
  product<true>({a.data(), 1, a.cols()}, b.data(), b.rows(), out);
}

}  // namespace steadfit

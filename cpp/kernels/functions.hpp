// Functions of each value of an array.
#pragma once

#include <cstring>

#include "kernels/unroll.hpp"

namespace steadfit {
namespace {

// Formulas take this many values at once: enough to overlap their waits, and few enough to stay
// mostly in registers.
constexpr Index kBatchSize = 4 * kRegisterLanes;
using Batch = Eigen::Array<double, kBatchSize, 1>;

// The batch that starts `count` values before the end. Zeros fill the last one, so that a result
// does not depend on its place.
EIGEN_ALWAYS_INLINE Batch load_batch(const double* values, Index count) {
  if (count >= kBatchSize) return Batch::Map(values);
  Batch batch = Batch::Zero();
  std::memcpy(batch.data(), values, count * sizeof(double));
  return batch;
}

EIGEN_ALWAYS_INLINE void store_batch(const Batch& batch, Index count, double* values) {
  if (count >= kBatchSize) {
    Batch::Map(values) = batch;
  } else {
    const Batch last = batch;  // so that the others can stay in registers
    std::memcpy(values, last.data(), count * sizeof(double));
  }
}

// Σ coefficient(k) x^k for k below Terms, which is even. The even and the odd terms do not wait
// for each other.
template <int Terms, class Coefficient>
EIGEN_ALWAYS_INLINE Batch polynomial(const Batch& x, const Coefficient& coefficient) {
  const Batch squared = x.square();
  Batch even = Batch::Constant(coefficient(Terms - 2)),
        odd = Batch::Constant(coefficient(Terms - 1));
  unroll<Terms / 2 - 1>([&](int k) {
    even = even * squared + coefficient(Terms - 4 - 2 * k);
    odd = odd * squared + coefficient(Terms - 3 - 2 * k);
  });
  return odd * x + even;
}

constexpr double kLogOfTwo = 0.6931471805599453;

// exp(x) = 2^k exp(x − k log 2), for |x| up to kLargestExponent. Without a division or a care for
// overflow, it is twice as fast as Eigen's.
EIGEN_ALWAYS_INLINE Batch exp_in_range(const Batch& x) {
  // log 2 in two parts, of which the first has exact multiples.
  constexpr double kHead = 0x1.62e42feep-1, kTail = 0x1.a39ef35793c76p-33;
  // A sum with this is rounded to a whole number, whose last bits are the exponent field of 2^k.
  constexpr double kRounder = 0x1.8p52 + 1023;
  static constexpr double kFactorials[] = {1,    1,     2,      6,       24,       120,      720,
                                           5040, 40320, 362880, 3628800, 39916800, 479001600};
  Batch power = x * (1 / kLogOfTwo) + kRounder;
  const Batch k = power - kRounder, rest = (x - k * kHead) - k * kTail;
  for (Index i = 0; i < kBatchSize; ++i) {
    std::uint64_t bits;
    std::memcpy(&bits, &power[i], sizeof bits);
    bits <<= 52;
    std::memcpy(&power[i], &bits, sizeof bits);
  }
  return power * (polynomial<12>(rest, [](int j) { return 1 / kFactorials[j + 1]; }) * rest + 1);
}

[[gnu::flatten]] void exp_each(const double* x, Index count, double least, double most,
                               double* out) {
  const bool is_in_range = -kLargestExponent <= least && most <= kLargestExponent;
  for (Index i = 0; i < count; i += kBatchSize) {
    const Batch held = load_batch(x + i, count - i).min(most).max(least);
    store_batch(is_in_range ? exp_in_range(held) : Batch(held.exp()), count - i, out + i);
  }
}

[[gnu::flatten]] void log_each(const double* x, Index count, double* out) {
  for (Index i = 0; i < count; i += kBatchSize) {
    store_batch(load_batch(x + i, count - i).log(), count - i, out + i);
  }
}

// log(1 + x) = 2 atanh(x / (2 + x)) for 0 ≤ x ≤ 1, where its series is faster than a logarithm.
Batch log_one_plus(const Batch& x) {
  const Batch s = x / (2 + x);
  return polynomial<16>(s.square(), [](int k) { return 2.0 / (2 * k + 1); }) * s;
}

// These forms keep their digits far into both tails. Short loops let batches overlap their waits.
[[gnu::flatten]] void log_logistic(const double* __restrict xs, const double* __restrict ys,
                                   Index count, double* __restrict value, double* first,
                                   double* second, double* third) {
  double* const smaller_odds = third;
  for (Index i = 0, left = count; left > 0; i += kBatchSize, left -= kBatchSize) {
    const Batch x = load_batch(xs + i, left);
    store_batch(exp_in_range((-x.abs()).max(-kLargestExponent)), left, smaller_odds + i);
  }
  for (Index i = 0, left = count; left > 0; i += kBatchSize, left -= kBatchSize) {
    store_batch(log_one_plus(load_batch(smaller_odds + i, left)), left, value + i);
  }
  for (Index i = 0; i < count; ++i) {
    const double x = xs[i], y = ys[i], larger = 1 / (1 + smaller_odds[i]);
    const double smaller = smaller_odds[i] * larger;
    const double up = x > 0 ? larger : smaller, down = x > 0 ? smaller : larger;  // σ(x), σ(−x)
    value[i] = x * (x > 0 ? y - 1 : y) - value[i];
    first[i] = y * down - (1 - y) * up;
    second[i] = up * down;
    third[i] = up * down * (down - up);
  }
}

void normalize_pairs(double* __restrict a, double* __restrict b, Index count) {
  for (Index i = 0; i < count; ++i) {
    const double scale = 1 / (a[i] + b[i]);
    a[i] *= scale;
    b[i] *= scale;
  }
}

// Box and Muller's method.
[[gnu::flatten]] void normal_pairs(const std::uint64_t* bits, double* out) {
  constexpr float kPi = 3.14159265f;
  using Floats = Eigen::Array<float, kNormalPairs, 1>;
  Floats high, low;
  for (Index k = 0; k < kNormalPairs; ++k) {
    high[k] = float(int(bits[k] >> 33));
    low[k] = float(int(bits[k] & 0x7FFFFFFF));
  }
  const Floats radius = (-2 * ((high + 0.5f) * 0x1p-31f).log()).max(0).sqrt();
  const Floats angle = low * (kPi * 0x1p-30f) - kPi;
  const Floats across = radius * angle.cos(), along = radius * angle.sin();
  for (Index k = 0; k < kNormalPairs; ++k) {
    out[k] = across[k];
    out[kNormalPairs + k] = along[k];
  }
}

}  // namespace
}  // namespace steadfit

#include "base/screened_product.hpp"

#include <cstring>

#include "base/memory.hpp"
#include "base/unroll.hpp"

#ifdef STEADFIT_INTEGER_DIGITS
#include <immintrin.h>
#endif

namespace steadfit {
namespace {

// Each chunk of a vector is scaled to norm kChunkNorm and rounded. So no 32-bit sum overflows, and
// rounding moves the chunk by at most ½ √kChunkRows / kChunkNorm = 2.5e-4 of its norm.
constexpr Index kChunkRows = 256;
constexpr double kChunkNorm = 32000;
constexpr Index kLaneRows = 4 / sizeof(Digit);  // rows of one vector in a 32-bit lane

// One register. add_product() adds, in each lane, the dot product of the lane's rows.
#if defined(__AVX512VNNI__)
struct Lanes {
  using Values = Eigen::Array<float, 16, 1>;
  // As __m512i, GCC would copy every sum to another register and back in each step.
  using Bits = std::int32_t __attribute__((vector_size(64)));
  Bits bits{};

  static Lanes load(const Digit* at) { return {Bits(_mm512_loadu_si512(at))}; }
  static Lanes repeat(const Digit* at) {
    return {Bits(_mm512_broadcastd_epi32(_mm_loadu_si32(at)))};
  }
  void add_product(Lanes a, Lanes b) {
    bits = Bits(_mm512_dpwssd_epi32(__m512i(bits), __m512i(a.bits), __m512i(b.bits)));
  }
  void store(Values& values) const {
    _mm512_storeu_ps(values.data(), __builtin_convertvector(bits, __m512));
  }
};
#elif defined(__AVX2__)
struct Lanes {
  using Values = Eigen::Array<float, 8, 1>;
  __m256i bits = _mm256_setzero_si256();

  static Lanes load(const Digit* at) { return {_mm256_loadu_si256((const __m256i*)at)}; }
  static Lanes repeat(const Digit* at) { return {_mm256_broadcastd_epi32(_mm_loadu_si32(at))}; }
  void add_product(Lanes a, Lanes b) {
    bits = _mm256_add_epi32(bits, _mm256_madd_epi16(a.bits, b.bits));
  }
  void store(Values& values) const { _mm256_storeu_ps(values.data(), _mm256_cvtepi32_ps(bits)); }
};
#elif defined(STEADFIT_INTEGER_DIGITS)
struct Lanes {
  using Values = Eigen::Array4f;
  __m128i bits = _mm_setzero_si128();

  static Lanes load(const Digit* at) { return {_mm_loadu_si128((const __m128i*)at)}; }
  static Lanes repeat(const Digit* at) { return {_mm_shuffle_epi32(_mm_loadu_si32(at), 0)}; }
  void add_product(Lanes a, Lanes b) { bits = _mm_add_epi32(bits, _mm_madd_epi16(a.bits, b.bits)); }
  void store(Values& values) const { _mm_storeu_ps(values.data(), _mm_cvtepi32_ps(bits)); }
};
#else
struct Lanes {
  using Values = Eigen::Array<float, 8, 1>;
  Values sums = Values::Zero();

  static Lanes load(const Digit* at) { return {Values::Map(at)}; }
  static Lanes repeat(const Digit* at) { return {Values::Constant(*at)}; }
  void add_product(const Lanes& a, const Lanes& b) { sums += a.sums * b.sums; }
  void store(Values& values) const { values = sums; }
};
#endif

constexpr Index kWidth = Lanes::Values::SizeAtCompileTime;

struct Group {
  const Digit* digits;
  const float* units;
};

// Adds the products of Registers · kWidth left vectors and a group of right ones, over one chunk.
template <int Registers>
[[gnu::flatten]] EIGEN_DONT_INLINE void add_products(Group left, Group right, Index lanes,
                                                     float* products, Index stride) {
  constexpr int kSums = Registers * Panel::kRightGroup;
  Lanes sums[kSums];
  for (Index lane = 0; lane < lanes; ++lane) {
    unroll<kSums>([&](int k) {
      const Index vector = k % Registers * kWidth, place = vector % Panel::kLeftGroup;
      const Index at = (vector - place) * lanes + lane * Panel::kLeftGroup + place;
      sums[k].add_product(
          Lanes::load(left.digits + at * kLaneRows),
          Lanes::repeat(right.digits + (lane * Panel::kRightGroup + k / Registers) * kLaneRows));
    });
  }
  unroll<kSums>([&](int k) {
    const Index vector = k % Registers * kWidth, j = k / Registers;
    Lanes::Values values;
    sums[k].store(values);
    Lanes::Values::Map(products + j * stride + vector) +=
        values * Lanes::Values::Map(left.units + vector) * right.units[j];
  });
}

Index whole(Index count, Index size) { return divide_up(count, size) * size; }

template <class Body>
void for_each_chunk(Index rows, const Body& body) {
  for (Index first = 0; first < rows; first += kChunkRows) {
    body(first / kChunkRows, Span{first, std::min(kChunkRows, rows - first)});
  }
}

}  // namespace

Panel::Panel(Index length, Index count, Index group)
    : count_(count),
      group_(group),
      values_(allocate<Eigen::MatrixXf>(length, count)),
      digits_(allocate<Eigen::VectorX<Digit>>(whole(length, kLaneRows) * whole(count, group))),
      units_(Floats::Zero(whole(count, group), divide_up(length, kChunkRows))),
      norms_(Eigen::ArrayXf::Zero(whole(count, group))) {
  if (count % group == 0) return;
  for_each_chunk(length, [&](Index, Span chunk) {
    const Index size = group * whole(chunk.count, kLaneRows);
    digits_.segment(offset(chunk, count - count % group), size).setZero();
  });
}

Index Panel::offset(Span chunk, Index first_of_group) const {
  return chunk.first * units_.rows() + first_of_group * whole(chunk.count, kLaneRows);
}

void Panel::set(Index j, const Eigen::Ref<const Vector>& values) {
  constexpr double kNegligible = 1e-30;
  values_.col(j) = values.cast<float>();
  double squared_norm = 0;
  for_each_chunk(values.size(), [&](Index c, Span chunk) {
    const double norm = slice(values, chunk).matrix().norm();
    squared_norm += square(norm);
    units_(j, c) = float(norm / kChunkNorm);
    const float scale = norm > kNegligible ? float(kChunkNorm / norm) : 0;
    const float* const from = &values_(chunk.first, j);
    Digit rounded[kChunkRows + 1];
    for (Index i = 0; i < chunk.count; ++i) {
      const float scaled = from[i] * scale;
      rounded[i] = Digit(int(scaled + std::copysign(0.5f, scaled)));
    }
    rounded[chunk.count] = 0;
    const Index step = group_ * kLaneRows;
    Digit* to = &digits_[offset(chunk, j - j % group_) + j % group_ * kLaneRows];
    for (Index i = 0; i < chunk.count; i += kLaneRows, to += step) {
      std::memcpy(to, rounded + i, kLaneRows * sizeof(Digit));
    }
  });
  norms_[j] = float(std::sqrt(squared_norm));
}

double product(const Panel& left, Index i, const Panel& right, Index j) {
  const auto a = left.values_.col(i), b = right.values_.col(j);
  double sum = 0;
  for_each_chunk(a.size(),
                 [&](Index, Span chunk) { sum += (slice(a, chunk) * slice(b, chunk)).sum(); });
  return sum;
}

void rough_products(const Panel& left, Span strip, const Panel& right, Floats& products) {
  constexpr Index kChunksBetweenCheckpoints = 16;
  constexpr int kRegisters = kWidth == 16 ? 4 : 2;  // their sums fill half of all the registers
  products.setZero(whole(strip.count, Panel::kLeftGroup), right.units_.rows());
  for_each_chunk(left.values_.rows(), [&](Index c, Span chunk) {
    if (c % kChunksBetweenCheckpoints == 0) checkpoint();
    in_blocks<kRegisters>(products.rows() / kWidth, [&](Index first, auto registers) {
      const Index i = first * kWidth, vector = strip.first + i, place = i % Panel::kLeftGroup;
      const Group some{&left.digits_[left.offset(chunk, vector - place) + place * kLaneRows],
                       &left.units_(vector, c)};
      for (Index j = 0; j < products.cols(); j += Panel::kRightGroup) {
        add_products<decltype(registers)::value>(
            some, {&right.digits_[right.offset(chunk, j)], &right.units_(j, c)},
            divide_up(chunk.count, kLaneRows), &products(i, j), products.rows());
      }
    });
  });
}

}  // namespace steadfit

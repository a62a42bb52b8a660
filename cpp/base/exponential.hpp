// An exponential that neither overflows nor reaches 0.
#pragma once

#include "base/types.hpp"

namespace steadfit {

// Beyond this, exp and the sums of its results would leave the range of a double.
constexpr double kLargestExponent = 600;

template <class Values>
typename Values::PlainObject bounded_exp(const Eigen::ArrayBase<Values>& x) {
  return x.min(kLargestExponent).max(-kLargestExponent).exp();
}

}  // namespace steadfit

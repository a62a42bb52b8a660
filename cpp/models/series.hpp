// A model with a common candidate u, from which the base columns have been projected out. No linear
// predictor moves far, so the likelihood is a power series in β:
//
//     l(d, β) = l(d) − Σ_k β^k/k! (a_k + m_kᵀd + dᵀM_k d / 2)
//
// The base's d is small, as it only answers the missing rows and the terms in β². So the later M_k
// are replaced by multiples of the identity with the same trace, and that trace's slope in d is
// kept for the penalty.
#pragma once

#include "models/extension.hpp"

namespace steadfit {

// What a model sums over its rows. Entry k − 1 of each belongs to β^k.
struct SeriesTerms {
  static constexpr int kScalars = 8, kTraces = 4;
  // The last k of each kind of term that is kept.
  struct Orders {
    int vectors, matrices, trace_slopes;
  };
  // Where the base needs a quartic, each row holds so much of the information that more are needed.
  static constexpr Orders kCoarse{3, 0, 1}, kMiddle{3, 1, 1}, kFine{5, 2, 3};

  Vector a;
  RowMatrix m, trace_slopes;  // padded
  std::vector<Matrix> M;
  Vector traces;  // of at least kTraces of the M_k; 0 where M is kept

  // For the error. With W a row's weight and q = zᵀz: Σ W q u⁴, Σ W u⁸ and the largest |u|.
  double fourth = 0, eighth = 0, largest = 0;
  double linear_norm = 0;  // that of M_1, if it is left out
};

// Calls body(k) for k from 1 to Last, each as a constant.
template <int Last, class Body>
EIGEN_ALWAYS_INLINE void for_orders(const Body& body) {
  if constexpr (Last > 1) for_orders<Last - 1>(body);
  body(std::integral_constant<int, Last>());
}

// Null if the anchor cannot leave out the missing rows.
std::unique_ptr<Extension> as_series(SeriesTerms terms, const Anchor& anchor,
                                     const TaylorModel& taylor, const std::vector<int>& missing);

}  // namespace steadfit

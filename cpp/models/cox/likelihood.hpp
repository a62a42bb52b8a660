// The partial likelihood and its first three derivatives, in O(np²) time and O(n) workspace.
//
// The information is Σ d·V over risk rows, where V is the covariance of x in the risk set. A step
// of the sweep with keep κ and share π, whose row lies e = x − x̄ from the mean so far, makes
//
//     x̄ ← κ x̄ + π x          V ← κ V + κπ e eᵀ
//
// So with H the count of events that see the state after a step (H = d + κ′H′, primes marking the
// next step), and Δ the move of x̄ across a group of events tied by Efron's method:
//
//     l = Σ w δ η − Σ d log S0
//     U = Σ (w δ − π H) x
//     I = Σ ω e eᵀ + Σ m₂ Δ Δᵀ          ω = κπH,  m₂ = Σ d γ(1 − γ)
//
// This is one Gram matrix, where the textbook's Σ rΛ x xᵀ − Σ d x̄ x̄ᵀ is a difference of two that
// loses every digit under strong separation. Third moments update in the same way, which gives
//
//     tr(A ∂I/∂θ) = Σ [ω (κ − π) q e − κπ (q F + 2 e eᵀA F)] + Σ m₃ Δ ΔᵀA Δ
//
// with q = eᵀA e, m₃ = Σ d γ(1 − γ)(1 − 2γ), and F = κ′F′ + ω′e′, which also takes up −m₂Δ after
// a tied group and +m₂Δ before it.
#pragma once

#include "models/cox/cox.hpp"
#include "models/cox/step_weights.hpp"

namespace steadfit {

class CoxLikelihood final : public Likelihood {
 public:
  explicit CoxLikelihood(const Cox& model);
  Expansion expand(const Vector& theta, Derivatives derivatives) override;
  PenaltyGradient penalty_gradient(const Matrix& root) override;

 private:
  using Tie = StepWeights::Tie;
  // One part of the sweep. The recurrences are linear, so each chunk first finds what it alone adds
  // to them, and then learns what flows in from the others.
  struct Chunk : StepWeights {
    Vector score;
    double later_events;  // H: what flows in at the chunk's end
    Vector mean;          // x̄: first what the chunk adds, then its value at the chunk's start
    Vector feedback;      // F: first what the chunk adds, then its value at the chunk's end
    RowMatrix tile_means;
    RowMatrix tie_moves;  // Δ
  };

  struct Scratch {
    explicit Scratch(Index width)
        : gathered(kTileRows, width), deviations(kTileRows, width), whitened(kTileRows, width) {}
    RowMatrix gathered, deviations, whitened;
    Vector residual, last_share;  // for a chunk's steps
  };

  void provide_scratch(double nanoseconds);
  template <class Term>
  auto over_chunks(const Term& term);
  void sum_score(Index part, Scratch& scratch);
  RowMatrix sum_information(Chunk& chunk, Scratch& scratch);
  PenaltyGradient sum_penalty_gradient(const Chunk& chunk, const RowMatrix& root,
                                       Scratch& scratch) const;

  Tile rows_of(const Chunk& chunk, Span tile, int direction, Scratch& scratch) const;

  const Cox& model_;
  const Index width_;
  RiskSweep sweep_;
  Vector eta_, omega_;
  std::vector<Chunk> chunks_;
  std::vector<Scratch> scratch_;  // for each worker
};

}  // namespace steadfit

// One set of rows, and its term in a likelihood that is conditional on its number of cases.
#pragma once

#include "base/tiles.hpp"

namespace steadfit {

// Contiguous rows, of which at least one observation is a case and one is not.
struct SetRows {
  Rows x;
  const double* eta;
  const double* cases;    // among each row's observations
  const double* repeats;  // how many those are, perhaps 0; null if all are 1
  double total_cases, total_repeats;
  // With three or more levels, so many rows in turn are the choices of the same observations, and
  // one of them has all the cases. It is 0 where a row's observations are cases or controls.
  Index levels = 0;

  const double* row(Index i) const { return x.data + i * x.width; }
  double repeats_of(Index i) const { return repeats ? repeats[i] : 1; }
};

// With x̃ a row less the centre, the set's score and information are
//
//     U = Σ residual · x̃          I = Σ weight · x̃ x̃ᵀ + Σ spread_weight · spread spreadᵀ
//
// The arrays only ever grow, so that one object serves many sets.
struct SetTerms {
  void make_room(const SetRows& set) {
    if (residual.size() < set.x.count) {
      residual.resize(set.x.count);
      weight.resize(set.x.count);
    }
    centre.resize(set.x.width);
    spreads = 0;
  }

  void make_room_for_spreads(Index count) {
    if (spread.rows() < count || spread.cols() != centre.size()) {
      spread.resize(count, centre.size());
      spread_weight.resize(count);
    }
    spreads = count;
  }

  // The mean under these weights. It is measured from a row that has weight, so that a column that
  // is constant in the set becomes exactly 0.
  void centre_on(const SetRows& set, const double* weights, double total, Index heaviest) {
    const double* const origin = set.row(heaviest);
    for (Index j = 0; j < set.x.width; j += kLanes) {
      Pack sum = Pack::Zero();
      for (Index i = 0; i < set.x.count; ++i) {
        sum += weights[i] * (pack_at(set.row(i) + j) - pack_at(origin + j));
      }
      pack_at(&centre[j]) = pack_at(origin + j) + sum * (1 / total);
    }
  }

  void write_centred(const double* x, double* out) const {
    for (Index j = 0; j < centre.size(); j += kLanes) {
      pack_at(out + j) = pack_at(x + j) - pack_at(&centre[j]);
    }
  }

  double loglik;
  Vector centre, residual, weight, spread_weight;
  RowMatrix spread;  // in its first `spreads` rows
  Index spreads;
};

}  // namespace steadfit

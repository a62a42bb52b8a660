// The formulas of each GLM family and link.
#pragma once

#include <string_view>

#include "base/tiles.hpp"
#include "models/model.hpp"

namespace steadfit {

// What one observation of weight 1 contributes, as functions of its linear predictor η.
template <class Values>
struct FamilyTerms {
  Values loglik;  // less that of a perfect fit
  Values score;   // dl/dη
  Values weight;  // the working weight W = μ′²/V
  Values slope;   // dW/dη
};
using RowTerms = FamilyTerms<TileArray>;

struct Family {
  std::string_view name;
  std::string_view link;
  Information information;
  // For the binomial family, y is the proportion of successes.
  RowTerms (*terms)(const TileArray& eta, const TileArray& y);
  TileArray (*mean)(const TileArray& eta);
  // A constant η whose mean is about `mean_y` when the offsets are 0.
  double (*rough_link)(double mean_y);
};

const Family& family_named(std::string_view name, std::string_view link);

}  // namespace steadfit

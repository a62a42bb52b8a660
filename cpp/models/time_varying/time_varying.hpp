// Cox's model with columns u · f(t), where u belongs to the row and f to the current event time.
//
// The design holds such a column at one value of f, and the rest is a shift. Rows with the same u
// are shifted alike, so they share their chains.
#pragma once

#include "models/chains/model.hpp"
#include "models/time_varying/coordinates.hpp"

namespace steadfit {

struct VaryingColumns {
  Indices columns;     // which of the design's they are
  Indices group;       // of each row, from 0. A group lies within one stratum
  RowMatrix of_group;  // u, less any constant
  RowMatrix of_row;    // f at each row's own time, less the value that the design holds
};

struct VaryingEffects : RiskChains {
  VaryingEffects(const SurvivalData& data, VaryingColumns unsorted, Ties ties);

  VaryingColumns varying;  // sorted
  Vector largest_shift;    // of each of those columns

 private:
  void add_group(const Eigen::Ref<const Indices>& rows, const RiskSets::Intervals& at_risk);
};

class TimeVaryingCox final : public ChainModel {
 public:
  TimeVaryingCox(DesignPtr design, std::shared_ptr<const VaryingEffects> outcome);

  const Coordinates& coordinates() const override { return coordinates_; }
  // The other design must begin with the columns of this one.
  ModelPtr with_design(DesignPtr design) const override;
  ModelPtr with_rows(const Indices& rows) const override;
  std::unique_ptr<Shares> shares(const Vector& theta, const Matrix& root) const override;
  CurvatureBound curvature_bound(const Vector&, const Matrix&) const override { return {1, 2}; }

 private:
  std::shared_ptr<const VaryingEffects> outcome_;
  VaryingCoordinates coordinates_;
};

}  // namespace steadfit

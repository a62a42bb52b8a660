// A GLM whose link is not canonical, with the intercepts of one factor maximized out.
//
// It is fitted twice. The first fit has the plain profile likelihood, whose estimate exists unless
// the data are separated. The second has the corrections of small_groups.hpp, made at the first.
#pragma once

#include "models/absorbed/small_groups.hpp"
#include "solve/fit.hpp"

namespace steadfit {

class Profiled final : public Absorbed {
 public:
  struct Held {
    std::shared_ptr<const Family> family;  // it stands in for the outcome's
    std::shared_ptr<const InterceptStart> start;
    std::shared_ptr<const SmallGroups> corrections;  // null in a first fit
  };

  Profiled(DesignPtr design, std::shared_ptr<const AbsorbedRows> rows, Held held)
      : Absorbed(std::move(design), std::move(rows)), held_(std::move(held)) {}

  // The plain profile likelihood of this model's data.
  static std::shared_ptr<Profiled> of(const Absorbed& data);

  const Held& held() const { return held_; }
  std::shared_ptr<Profiled> holding(Held held) const;
  // Without the corrections. The first is nothing if the intercepts cannot be found.
  std::optional<ProfiledRows> profile(const Vector& theta) const;
  ProfiledRows converged_profile(const Vector& theta) const;

  WorkingModel working(const Vector& theta) const override;
  std::unique_ptr<Likelihood> likelihood() const override;
  Information information_kind() const override { return Information::kExpected; }
  double pass_time() const override;
  ModelPtr with_design(DesignPtr design) const override;
  // The corrections belong to all the rows, so this has none.
  ModelPtr with_rows(const Indices& rows) const override;
  CurvatureBound curvature_bound(const Vector&, const Matrix&) const override { return {0, 0}; }

 private:
  Held held_;
};

// The second fit, from a first one that converged. Only gamma outcomes may have a dispersion.
Solution fit_corrected(const Solution& first, bool has_dispersion);

}  // namespace steadfit

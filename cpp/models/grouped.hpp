// What the models share in which each group of rows has an intercept that is not estimated.
#pragma once

#include <stdexcept>

#include "base/grouping.hpp"
#include "models/model.hpp"
#include "models/null_fit.hpp"

namespace steadfit {

// The rows of its design are in the order of its grouping.
class GroupedModel : public Model {
 public:
  using Model::Model;

  virtual const Grouping& grouping() const = 0;

  const Indices& order() const final { return grouping().order(); }
  Vector start() const final { return Vector::Zero(size()); }
  NullFit null_fit(const Vector&, const NullInputs&) const final {
    throw std::invalid_argument("a model with groups has no law of its residuals");
  }
};

}  // namespace steadfit

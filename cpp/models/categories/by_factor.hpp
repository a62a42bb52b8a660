// A model of levels with a factor of many groups, whose parameters the solver eliminates.
#pragma once

#include "models/categories/categorical.hpp"

namespace steadfit {

// Null if the model has no such factor. The model must outlive the result.
std::unique_ptr<Likelihood> likelihood_by_factor(const Categorical& model);

}  // namespace steadfit

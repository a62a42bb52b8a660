// Between the user's order of rows and that of a model's design.
#pragma once

#include "models/model.hpp"

namespace steadfit {

// `order` is the model's.
inline Index user_row(const Indices& order, Index row) { return order.size() ? order[row] : row; }

// Optional values stay empty.
template <class Values>
Values in_design_order(const Model& model, const Values& values) {
  return model.order().size() ? optional_rows(values, model.order()) : values;
}

}  // namespace steadfit

// What the bindings of the models with groups share.
#pragma once

#include "bindings/model_inputs.hpp"
#include "models/grouped.hpp"

namespace steadfit::bindings {

inline Indices codes_of(const Optional<int>& values, Index rows) {
  Indices codes = copy_of(values, rows);
  if (codes.size() == 0 || codes.minCoeff() < 0) throw py::value_error("misshapen codes");
  return codes;
}

template <class Values>
Values in_user_order(const Model& model, const Values& sorted) {
  Values values(sorted.rows(), sorted.cols());
  for (Index row = 0; row < sorted.rows(); ++row) values.row(model.order()[row]) = sorted.row(row);
  return values;
}

inline void check_theta(const Model& model, const Vector& theta) {
  if (theta.size() != model.design().cols()) throw py::value_error("misshapen coefficients");
}

}  // namespace steadfit::bindings

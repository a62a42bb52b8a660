// The arrays from which a model is built.
#pragma once

#include "base/memory.hpp"
#include "bindings/bindings.hpp"

namespace steadfit::bindings {

using DenseBlock = py::array_t<double, 0>;
template <class Scalar>
using Optional = std::optional<py::array_t<Scalar, py::array::c_style | py::array::forcecast>>;

// SciPy's compressed sparse columns, in their canonical form.
struct SparseBlock {
  Index rows;
  py::array_t<double, py::array::c_style | py::array::forcecast> values;
  py::array_t<int, py::array::c_style | py::array::forcecast> row_of_value;
  py::array_t<Index, py::array::c_style | py::array::forcecast> first_value;
};

// One column or a matrix of them, aligned but in any layout; or sparse columns.
using Doubles = std::variant<DenseBlock, SparseBlock>;

inline void append_columns(const DenseBlock& block, Index rows, std::vector<ColumnView>& columns) {
  constexpr Index kBytes = sizeof(double);
  if (block.ndim() > 2 || block.shape(0) != rows) throw py::value_error("misshapen columns");
  const bool single = block.ndim() == 1;
  for (Index j = 0; j < (single ? 1 : block.shape(1)); ++j) {
    const Index first = single ? 0 : j * block.strides(1) / kBytes;
    columns.push_back({block.data() + first, block.strides(0) / kBytes});
  }
}

inline void append_columns(const SparseBlock& block, Index rows, std::vector<ColumnView>& columns) {
  if (block.rows != rows) throw py::value_error("misshapen columns");
  const Index* const first = block.first_value.data();
  for (Index j = 0; j + 1 < block.first_value.size(); ++j) {
    columns.push_back({block.values.data() + first[j], 1, block.row_of_value.data() + first[j],
                       first[j + 1] - first[j]});
  }
}

inline std::vector<ColumnView> columns_of(const std::vector<Doubles>& blocks, Index rows) {
  std::vector<ColumnView> columns;
  for (const Doubles& block : blocks) {
    std::visit([&](const auto& held) { append_columns(held, rows, columns); }, block);
  }
  return columns;
}

inline void require_rows(Index given, Index expected) {
  if (given != expected) throw py::value_error("misshapen per-row values");
}

template <class Scalar>
Eigen::VectorX<Scalar> copy_of(const Optional<Scalar>& values, Index rows) {
  if (!values) return {};
  require_rows(values->size(), rows);
  auto copy = allocate<Eigen::VectorX<Scalar>>(rows);
  std::copy_n(values->data(), rows, copy.data());
  return copy;
}

}  // namespace steadfit::bindings

template <>
struct pybind11::detail::type_caster<steadfit::bindings::SparseBlock> {
  PYBIND11_TYPE_CASTER(steadfit::bindings::SparseBlock, const_name("scipy.sparse.csc_array"));

  bool load(handle source, bool) {
    if (!getattr(source, "format", none()).equal(str("csc"))) return false;
    if (!source.attr("has_canonical_format").cast<bool>()) return false;
    value.rows = tuple(source.attr("shape"))[0].cast<steadfit::Index>();
    value.values = object(source.attr("data"));
    value.row_of_value = object(source.attr("indices"));
    value.first_value = object(source.attr("indptr"));
    return true;
  }
};

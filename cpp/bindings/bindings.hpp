// What the binding files share.
#pragma once

#include <pybind11/eigen.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>

#include "base/design.hpp"

namespace steadfit::bindings {

namespace py = pybind11;
using namespace py::literals;

// Null, or a Python callable that receives the progress so far.
using Progress = std::optional<py::function>;

// Runs work() as a Task without the GIL. Ctrl-C, or an error in `progress`, cancels it.
template <class Work>
auto run(int threads, const Progress& progress, const Work& work) {
  const py::gil_scoped_release release;
  const Task task(threads, [&progress](double done) {
    const py::gil_scoped_acquire acquire;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (progress) (*progress)(done);
  });
  return work();
}

void bind_inputs(py::module_& module);
void bind_models(py::module_& module);
void bind_solve(py::module_& module);
void bind_sandwich(py::module_& module);
void bind_collinearity(py::module_& module);
void bind_subsets(py::module_& module);
void bind_scan(py::module_& module);
void bind_survival(py::module_& module);

}  // namespace steadfit::bindings

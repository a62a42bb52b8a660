// What the binding files share.
#pragma once

#include <pybind11/eigen.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>
#include <thread>

#include "base/design.hpp"

namespace steadfit::bindings {

namespace py = pybind11;
using namespace py::literals;

// Null, or a Python callable that receives the progress so far.
using Progress = std::optional<py::function>;

// Before version 3.14, an exiting Python ends any daemon thread that asks for the GIL, by unwinding
// its stack. C++ frames do not survive that, so the thread sleeps until the process is gone.
template <class Action>
void unless_python_exits(const Action& action) {
  struct Guard {
    bool returned = false;
    ~Guard() {
      while (!returned) std::this_thread::sleep_for(std::chrono::hours{1});
    }
  } guard;
  action();
  guard.returned = true;
}

// Gives up the GIL for as long as it lives.
class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  ~WithoutGil() {
    unless_python_exits([this] { PyEval_RestoreThread(state_); });
  }

  // Runs Python's signal handlers, and reports the progress. Either may throw.
  void report(const Progress& progress, double done) const {
    std::optional<py::error_already_set> error;
    unless_python_exits([&] {
      PyEval_RestoreThread(state_);
      if (PyErr_CheckSignals() == 0 && progress) {
        Py_XDECREF(PyObject_CallFunction(progress->ptr(), "d", done));
      }
      if (PyErr_Occurred()) error.emplace();
      PyEval_SaveThread();
    });
    if (error) throw *error;
  }

 private:
  PyThreadState* state_;
};

// Runs work() as a Task without the GIL. Ctrl-C, or an error in `progress`, cancels it.
template <class Work>
auto run(int threads, const Progress& progress, const Work& work) {
  const WithoutGil released;
  const Task task(threads, [&](double done) { released.report(progress, done); });
  return work();
}

void bind_inputs(py::module_& module);
void bind_models(py::module_& module);
void bind_glm(py::module_& module);
void bind_cox(py::module_& module);
void bind_categories(py::module_& module);
void bind_negative_binomial(py::module_& module);
void bind_groups(py::module_& module);
void bind_absorbed(py::module_& module);
void bind_chains(py::module_& module);
void bind_risk_sums(py::module_& module);
void bind_product_limit(py::module_& module);
void bind_solve(py::module_& module);
void bind_partitioned(py::module_& module);
void bind_sandwich(py::module_& module);
void bind_collinearity(py::module_& module);
void bind_subsets(py::module_& module);
void bind_bootstrap(py::module_& module);
void bind_scan(py::module_& module);

}  // namespace steadfit::bindings

# Most of the compiler's time goes on the same Eigen and pybind11 templates in every file, so each
# folder is compiled as one unit. Its files must therefore not reuse each other's private names.
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME group)
  set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${group})
endforeach()

# The hottest kernels stay apart, since compilers inline less in a large unit.
set_source_files_properties(
  cpp/base/screened_product.cpp cpp/base/tiles.cpp
  cpp/models/cox_likelihood.cpp cpp/models/families.cpp cpp/models/risk_sweep.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# In these units GCC reports false alarms from inside Eigen.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

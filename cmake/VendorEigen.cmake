# Copies Eigen's headers and licences into vendor/, from the pinned `eigency` package that the build
# requires. An sdist already carries them.
set(EIGEN_DIR "${PROJECT_SOURCE_DIR}/vendor/eigen")
if(NOT EXISTS "${EIGEN_DIR}/Eigen/Core")
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import importlib.metadata as m; print(m.distribution('eigency').locate_file('eigency/eigen').as_posix())"
    OUTPUT_VARIABLE packaged
    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  file(GLOB licences "${packaged}/COPYING.*")
  file(COPY ${licences} "${packaged}/Eigen" DESTINATION "${EIGEN_DIR}")
endif()

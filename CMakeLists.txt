cmake_minimum_required(VERSION 3.20...4.0)
project(steadfit LANGUAGES CXX)

option(STEADFIT_WERROR "Treat warnings as errors" OFF)
set(STEADFIT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)  # it slows the build and gains nothing here

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)
include(cmake/VendorEigen.cmake)

if(MSVC)
  add_compile_options(/utf-8 /bigobj /permissive- /Zc:lambda /W3)
  set(avx2_options /arch:AVX2)
else()
  add_compile_options(-Wall -Wextra -ffp-contract=fast -fno-math-errno
                      $<$<BOOL:${STEADFIT_WERROR}>:-Werror>)
  set(avx2_options -mavx2 -mfma)
endif()
if(STEADFIT_SANITIZE)
  add_compile_options(-fsanitize=${STEADFIT_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${STEADFIT_SANITIZE})
  # These checks would keep every register of the kernels in memory, and take many minutes. Their
  # reads and writes are still checked.
  set_source_files_properties(
    cpp/base/tiles.cpp cpp/models/families.cpp PROPERTIES COMPILE_OPTIONS
    "-fno-sanitize-address-use-after-scope;-fno-sanitize=null,alignment,object-size,pointer-overflow")
endif()

file(GLOB sources CONFIGURE_DEPENDS cpp/*/*.cpp)
if(CMAKE_UNITY_BUILD)
  include(cmake/UnityGroups.cmake)
elseif(NOT MSVC)
  file(GLOB bindings CONFIGURE_DEPENDS cpp/bindings/*.cpp)
  set_source_files_properties(${bindings} PROPERTIES COMPILE_OPTIONS -O2)
endif()

# Each build is a shared object of its own with hidden symbols, so that Eigen's inline functions
# from one instruction set never serve another.
function(add_core name)
  pybind11_add_module(${name} ${sources})
  set_target_properties(${name} PROPERTIES UNITY_BUILD_MODE GROUP)
  target_include_directories(${name} PRIVATE cpp)
  target_include_directories(${name} SYSTEM PRIVATE "${EIGEN_DIR}")
  target_compile_definitions(${name} PRIVATE STEADFIT_MODULE=${name} EIGEN_DONT_PARALLELIZE)
  target_compile_options(${name} PRIVATE ${ARGN})
  target_link_libraries(${name} PRIVATE Threads::Threads)
  install(TARGETS ${name} LIBRARY DESTINATION steadfit)
endfunction()

pybind11_add_module(_cpu cpp/cpu.cpp)
install(TARGETS _cpu LIBRARY DESTINATION steadfit)
add_core(_core_baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
  add_core(_core_avx2 ${avx2_options})
  target_compile_definitions(_cpu PRIVATE STEADFIT_HAS_AVX2_BUILD)
  if(NOT MSVC)
    # GCC 12 finds uninitialized values in its own AVX-512 intrinsics.
    add_core(_core_avx512 -mfma -mavx512f -mavx512dq -mavx512vl -mavx512bw -mavx512vnni
             "$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized;-Wno-maybe-uninitialized>")
    target_compile_definitions(_cpu PRIVATE STEADFIT_HAS_AVX512_BUILD)
  endif()
endif()

file(GLOB eigen_licences "${EIGEN_DIR}/COPYING.*")
install(FILES ${eigen_licences} DESTINATION steadfit/licenses/eigen)

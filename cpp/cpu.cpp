// A module of its own, which tells which builds of the core this processor can run.
#include <pybind11/pybind11.h>

#ifdef _MSC_VER
#include <intrin.h>
#endif

namespace {

bool runs_avx2_build() {
#if !defined(STEADFIT_HAS_AVX2_BUILD)
  return false;
#elif defined(_MSC_VER)
  constexpr int kFmaAndXsave = (1 << 12) | (1 << 27), kAvx2 = 1 << 5;
  int features[4], extended[4];
  __cpuid(features, 1);
  __cpuidex(extended, 7, 0);
  return (features[2] & kFmaAndXsave) == kFmaAndXsave && (extended[1] & kAvx2) &&
         (_xgetbv(0) & 6) == 6;
#else
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#endif
}

bool runs_avx512_build() {
#if defined(STEADFIT_HAS_AVX512_BUILD)
  return __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
#else
  return false;
#endif
}

}  // namespace

PYBIND11_MODULE(_cpu, module) {
  module.def("runs_avx2_build", runs_avx2_build);
  module.def("runs_avx512_build", runs_avx512_build);
}

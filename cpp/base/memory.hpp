// Large uninitialized arrays.
#pragma once

#include <cstddef>

#include "base/types.hpp"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace steadfit {

// Faulting in a fresh array 4 KB at a time costs more than a pass over it, so ask for huge pages.
template <class Array, class... Sizes>
Array allocate(Sizes... sizes) {
  Array array(sizes...);
#ifdef __linux__
  constexpr std::size_t kPage = 4096, kWorthAsking = std::size_t{4} << 20;
  const std::size_t bytes = array.size() * sizeof(typename Array::Scalar);
  if (bytes >= kWorthAsking) {
    const auto page = (reinterpret_cast<std::uintptr_t>(array.data()) + kPage) & ~(kPage - 1);
    madvise(reinterpret_cast<void*>(page), bytes - kPage, MADV_HUGEPAGE);
  }
#endif
  return array;
}

}  // namespace steadfit

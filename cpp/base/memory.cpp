#include "base/memory.hpp"

#include <algorithm>

#include "base/task.hpp"

#ifdef __linux__
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace steadfit {

void ask_for_huge_pages([[maybe_unused]] void* start, [[maybe_unused]] std::size_t bytes) {
#ifdef __linux__
  constexpr std::size_t kWorthHugePages = std::size_t{3} << 20;
  if (bytes < kWorthHugePages) return;
  const std::uintptr_t page = sysconf(_SC_PAGESIZE), from = reinterpret_cast<std::uintptr_t>(start);
  const std::uintptr_t first = (from + page - 1) / page * page, end = (from + bytes) / page * page;
  madvise(reinterpret_cast<void*>(first), end - first, MADV_HUGEPAGE);
#endif
}

void touch_pages(void* start, std::size_t bytes) {
  constexpr Index kPage = 1 << 12, kHugePage = 1 << 21;
  constexpr double kNanosecondsForEachByte = 0.05;
  const Index skipped = reinterpret_cast<std::uintptr_t>(start) % kHugePage, size = bytes;
  parallel_for(
      divide_up(skipped + size, kHugePage), kNanosecondsForEachByte * size, [=](Index k, int) {
        const Index end = std::min(size, (k + 1) * kHugePage - skipped);
        for (Index at = std::max<Index>(0, k * kHugePage - skipped); at < end; at += kPage) {
          static_cast<char*>(start)[at] = 0;
        }
      });
}

void copy_past_cache(const double* from, Index count, double* to) {
#ifdef EIGEN_VECTORIZE_SSE2
  for (Index k = 0; k < count; k += 2) _mm_stream_pd(to + k, _mm_load_pd(from + k));
  _mm_sfence();
#else
  std::copy_n(from, count, to);
#endif
}

}  // namespace steadfit

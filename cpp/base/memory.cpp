#include "base/memory.hpp"

#include <algorithm>
#include <atomic>

#ifdef __linux__
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace steadfit {
namespace {

constexpr std::size_t kWorthHugePages = std::size_t{3} << 20;
// In values: 4 MB, 32 MB and 512 MB. Up to the second, malloc too keeps memory that was freed.
constexpr Index kSmallestSpare = Index{1} << 19, kLargestHeld = Index{1} << 22,
                kLargestSpare = Index{1} << 26;

std::atomic<Vector*> spare{nullptr};  // not behind a mutex, which a fork could leave locked

enum class Advice { kHugePages, kDispensable };

// Whether the system took the advice, for the whole pages in the range.
bool advise([[maybe_unused]] void* start, [[maybe_unused]] std::size_t bytes,
            [[maybe_unused]] Advice advice) {
#ifdef __linux__
  const std::uintptr_t page = sysconf(_SC_PAGESIZE), from = reinterpret_cast<std::uintptr_t>(start);
  const std::uintptr_t first = (from + page - 1) / page * page, end = (from + bytes) / page * page;
  return madvise(reinterpret_cast<void*>(first), end - first,
                 advice == Advice::kHugePages ? MADV_HUGEPAGE : MADV_FREE) == 0;
#else
  return false;
#endif
}

}  // namespace

void ask_for_huge_pages(void* start, std::size_t bytes) {
  if (bytes >= kWorthHugePages) advise(start, bytes, Advice::kHugePages);
}

void copy_past_cache(const double* from, Index count, double* to) {
#ifdef EIGEN_VECTORIZE_SSE2
  for (Index k = 0; k < count; k += 2) _mm_stream_pd(to + k, _mm_load_pd(from + k));
  _mm_sfence();
#else
  std::copy_n(from, count, to);
#endif
}

DesignMemory::DesignMemory(Index size) {
  if (size >= kSmallestSpare) values_.reset(spare.exchange(nullptr));
  if (values_ && values_->size() >= size && values_->size() <= size + size / 8) return;
  values_.reset();  // first, so that the two are never held at once
  values_ = std::make_unique<Vector>(allocate<Vector>(size));
}

DesignMemory::~DesignMemory() {
  const Index size = values_->size();
  if (size < kSmallestSpare || size > kLargestSpare) return;
  if (size <= kLargestHeld || advise(data(), size * sizeof(double), Advice::kDispensable)) {
    values_.reset(spare.exchange(values_.release()));
  }
}

}  // namespace steadfit

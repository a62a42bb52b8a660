// A threaded loop with a stage that must take the items in order, such as a running sum. An item's
// last stage soon follows its first, so it finds the item's data still in the cache.
#pragma once

#include <atomic>
#include <chrono>
#include <mutex>

#include "base/task.hpp"

namespace steadfit {

// Calls first(item), in_order(item) and last(item, worker) for each item. When in_order() meets an
// item, all earlier ones have passed it. A worker waits only briefly for its turn, since on a busy
// machine the one ahead may be asleep. Whoever fills a gap does the work that was held up by it.
template <class First, class InOrder, class Last>
void pipeline(Index count, double nanoseconds, const First& first, const InOrder& in_order,
              const Last& last) {
  std::mutex mutex;
  std::vector<bool> is_ready(count);
  std::atomic<Index> ordered{0};
  Index taken = 0;
  const std::chrono::duration<double, std::nano> patience{nanoseconds / double(count)};
  parallel_for(count, nanoseconds, [&](Index item, int worker) {
    first(item);
    if (ordered != item) {
      const auto since = std::chrono::steady_clock::now();
      while (ordered != item && std::chrono::steady_clock::now() - since < patience) continue;
    }
    std::unique_lock lock(mutex);
    is_ready[item] = true;
    for (Index next = item; next == ordered && next < count && is_ready[next]; ordered = ++next) {
      lock.unlock();
      in_order(next);
      lock.lock();
    }
    while (taken < ordered) {
      const Index next = taken++;
      lock.unlock();
      last(next, worker);
      lock.lock();
    }
  });
}

}  // namespace steadfit

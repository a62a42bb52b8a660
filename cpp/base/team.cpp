#include "base/team.hpp"

#include <utility>

namespace steadfit {

// Waking a thread takes longer than many loops do, so a waiting one stays awake for a while.
template <class Condition>
std::unique_lock<std::mutex> Team::await(const Condition& holds, std::chrono::milliseconds time) {
  const auto bedtime = std::chrono::steady_clock::now() + std::chrono::milliseconds{1};
  std::unique_lock lock(mutex_, std::defer_lock);
  while (std::chrono::steady_clock::now() < bedtime) {
    if (holds() && lock.try_lock()) return lock;
    std::this_thread::yield();
  }
  lock.lock();
  changed_.wait_for(lock, time, holds);
  return lock;
}

Team::~Team() {
  if (threads_.empty()) return;
  {
    const std::lock_guard lock(mutex_);
    disbanded_ = true;
    ++offers_;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Team::grow_to(int helpers) {
  for (int helper = int(threads_.size()) + 1; helper <= helpers; ++helper) {
    threads_.emplace_back(&Team::serve, this, helper);
  }
}

void Team::offer(const Job& job, int helpers) {
  {
    const std::lock_guard lock(mutex_);
    job_ = &job;
    wanted_ = helpers;
    ++offers_;
  }
  changed_.notify_all();
}

void Team::withdraw() {
  const std::lock_guard lock(mutex_);
  wanted_ = 0;
}

bool Team::finishes_within(std::chrono::milliseconds time) {
  const auto lock = await([this] { return busy_ == 0; }, time);
  return busy_ == 0;
}

void Team::serve(int helper) {
  for (unsigned seen = 0;;) {
    auto lock = await([&] { return offers_ != seen; }, std::chrono::hours{1});
    if (disbanded_) return;
    if (std::exchange(seen, offers_) == offers_ || helper > wanted_) continue;
    const Job& job = *job_;
    ++busy_;
    lock.unlock();
    job(helper);
    lock.lock();
    if (--busy_ == 0) changed_.notify_all();
  }
}

}  // namespace steadfit

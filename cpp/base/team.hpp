// Threads that last for one call into the core, and help with each of its loops in turn.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace steadfit {

// Helpers are numbered from 1. One that comes late misses a job, so the caller must work on it too.
class Team {
 public:
  using Job = std::function<void(int helper)>;  // it must not throw

  ~Team();

  void grow_to(int helpers);
  // Offers the job to the first few helpers, until it is withdrawn.
  void offer(const Job& job, int helpers);
  void withdraw();
  // Whether every helper that took the job has finished it, within this time.
  bool finishes_within(std::chrono::milliseconds time);

 private:
  void serve(int helper);
  template <class Condition>
  std::unique_lock<std::mutex> await(const Condition& holds, std::chrono::milliseconds time);

  std::vector<std::thread> threads_;
  std::mutex mutex_;
  std::condition_variable changed_;
  // All change under the mutex. The atomic ones are also watched without it.
  std::atomic<unsigned> offers_{0};
  std::atomic<int> busy_{0};
  const Job* job_ = nullptr;
  int wanted_ = 0;
  bool disbanded_ = false;
};

}  // namespace steadfit

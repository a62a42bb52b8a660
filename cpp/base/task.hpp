// One call into the core: its threads, its cancellation and its progress.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>

#include "base/team.hpp"
#include "base/types.hpp"

namespace steadfit {

// While a Task lives, the functions below act on it from the thread that made it and from the
// workers of parallel_for. Without one they run serially and never cancel.
class Task {
 public:
  // Called about ten times a second, on the thread that made the Task, with the progress so far.
  // It cancels the work by throwing.
  using Observer = std::function<void(double progress)>;

  Task(int threads, Observer observer);
  ~Task();
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;

  struct State {
    int threads;
    Observer observer;
    std::chrono::steady_clock::time_point last_report;
    std::atomic<bool> cancelled{false};
    std::atomic<double> progress{0};
    double loop_nanoseconds = 0;  // of all its loops so far
    Team team{};
  };

 private:
  State state_;
};

// Throws if the task was cancelled. Every long loop passes one at least every few milliseconds.
void checkpoint();

void add_progress(double amount);

// How many workers the next parallel_for uses, for `count` items that take `nanoseconds` in all.
int worker_count(Index count, double nanoseconds);

// Runs body(item, worker) for each item, in no fixed order, with worker < worker_count().
// Inside another threaded loop it runs serially.
void parallel_for(Index count, double nanoseconds, const std::function<void(Index, int)>& body);

}  // namespace steadfit

#include "base/task.hpp"

#include <algorithm>
#include <exception>
#include <utility>

namespace steadfit {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::milliseconds kReportInterval{100};
// The work that pays for starting a thread, and for handing a loop to one that runs already.
constexpr double kNanosecondsWorthAThread = 100e3, kNanosecondsWorthSharing = 5e3;

struct Context {
  Task::State* task = nullptr;
  bool owns_task = false;
  bool in_threaded_loop = false;
};
thread_local Context context;

// Unwinds a worker after another has failed. The first failure is the one reported.
struct Cancelled {};

}  // namespace

Task::Task(int threads, Observer observer) : state_{threads, std::move(observer), Clock::now()} {
  context = {&state_, true, false};
}

Task::~Task() { context = {}; }

void checkpoint() {
  const Context here = context;
  if (!here.task) return;
  if (here.task->cancelled.load(std::memory_order_relaxed)) throw Cancelled{};
  if (!here.owns_task || Clock::now() - here.task->last_report < kReportInterval) return;
  here.task->observer(here.task->progress.load());
  context = here;  // the observer may have run a Task of its own
  here.task->last_report = Clock::now();
}

void add_progress(double amount) {
  if (!context.task) return;
  std::atomic<double>& progress = context.task->progress;
  double seen = progress.load();
  while (!progress.compare_exchange_weak(seen, seen + amount)) continue;
}

int worker_count(Index count, double nanoseconds) {
  if (!context.task || context.in_threaded_loop) return 1;
  const double in_all = context.task->loop_nanoseconds + nanoseconds;
  const double useful = std::min(
      {in_all / kNanosecondsWorthAThread, nanoseconds / kNanosecondsWorthSharing, double(count)});
  return static_cast<int>(std::clamp(useful, 1.0, double(context.task->threads)));
}

void parallel_for(Index count, double nanoseconds, const std::function<void(Index, int)>& body) {
  const int workers = worker_count(count, nanoseconds);
  if (context.task && !context.in_threaded_loop) context.task->loop_nanoseconds += nanoseconds;
  if (workers == 1) {
    for (Index item = 0; item < count; ++item) {
      checkpoint();
      body(item, 0);
    }
    return;
  }

  Task::State* const task = context.task;
  std::atomic<Index> next{0};
  std::exception_ptr failure;
  const auto guarded = [&](const auto& action) {
    try {
      action();
    } catch (...) {
      if (!task->cancelled.exchange(true)) failure = std::current_exception();
    }
  };
  const Team::Job work = [&](int worker) {
    context = {task, worker == 0, true};
    guarded([&] {
      for (Index item = next++; item < count; item = next++) {
        checkpoint();
        body(item, worker);
      }
    });
    context.in_threaded_loop = false;
  };

  task->team.grow_to(workers - 1);
  task->team.offer(work, workers - 1);
  work(0);
  task->team.withdraw();
  while (!task->team.finishes_within(kReportInterval)) guarded(checkpoint);
  task->cancelled = false;  // the caller may handle the failure and go on
  if (failure) std::rethrow_exception(failure);
}

}  // namespace steadfit

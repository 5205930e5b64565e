#include "ours/runner.hpp"

#include <sys/resource.h>

#include <atomic>
#include <ctime>
#include <thread>

namespace bench {
namespace {

using namespace std::chrono_literals;

// Of a stencil of 50 us tasks, over one worker.
double speedup(const Request& request) {
  const auto time_on = [&](int workers) {
    Graph graph = Graph::stencil(64, 8 * workers);
    graph.rounds = static_cast<std::uint32_t>(50 * rounds_per_microsecond());
    Smlease runner({.variant = request.variant, .count = workers});
    return time_graph({.variant = request.variant, .scale = request.scale / 2}, runner, graph);
  };
  return time_on(1) / time_on(request.count);
}

// Microseconds until a task has started on a runtime that was asleep, with no further call to the runtime.
double lone_task(const Request& request) {
  const Smlease runner(request);
  std::atomic<bool> started = false;
  const sl::Codelet start{"start", sl::on_cpu([&started](sl::CpuTask&) { started = true; })};
  return median_of(request, [&] {
    started = false;
    std::this_thread::sleep_for(3ms);
    const auto submitted = Clock::now();
    runner.context.submit(start);
    while (!started && Clock::now() - submitted < 1s) std::this_thread::yield();
    const double microseconds = microseconds_since(submitted);
    require(started, "a lone task did not start");
    return microseconds;
  });
}

// Percent of a core, with workers on every device.
double idle_load(const Request& request) {
  const sl::Runtime runtime;
  sl::ContextOptions options{.cpus = sl::all, .opencl = sl::all, .policy = request.variant};
  if (!runtime.machine().gpus.empty()) options.sms = sl::all;
  const sl::Context context = runtime.context(options);
  context.submit(kTally, 1).wait();
  require_tally_up_to(1);
  std::this_thread::sleep_for(20ms);
  const std::clock_t before = std::clock();
  const double seconds = microseconds_for([] { std::this_thread::sleep_for(300ms); }) / 1e6;
  return 100 * static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC / seconds;
}

double stream(const Request& request) {
  Smlease runner(request);
  return time_independent(runner, request.scaled(10'000'000));
}

// The MiB that a fresh process has held at most, after a chain of ten million tasks that are slower than their
// submitter.
double stream_memory(const Request& request) {
  const Smlease runner(request);
  const sl::Codelet count{"count", sl::on_cpu([](sl::CpuTask&, sl::VariableView<std::size_t> counter) {
                            spin(64);
                            ++*counter;
                          })};
  const std::size_t tasks = request.scaled(10'000'000);
  std::size_t value = 0;
  const auto counter = runner.runtime.variable(value);
  for (std::size_t i = 0; i < tasks; ++i) runner.context.submit(count, sl::read_write(counter));
  require(*sl::acquire(sl::read(counter)) == tasks, "the tasks did not run once each");
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) / 1024;
}

// Microseconds a task with `count` submitting threads, and half the machine's cores as workers.
double submitters(const Request& request) {
  const int workers = std::max(1, static_cast<int>(std::thread::hardware_concurrency()) / 2);
  const Smlease runner({.variant = request.variant, .count = workers});
  const std::uint64_t tasks = request.scaled(400'000);
  const auto submit_share = [&](int thread) {
    for (std::uint64_t i = 1 + thread; i <= tasks; i += request.count) runner.context.submit(kTally, i);
  };
  return median_of(request, [&] {
    const double microseconds = microseconds_for([&] {
      std::vector<std::jthread> threads;
      for (int thread = 1; thread < request.count; ++thread) threads.emplace_back(submit_share, thread);
      submit_share(0);
      threads.clear();
      runner.context.wait();
    });
    require_tally_up_to(tasks);
    return microseconds / static_cast<double>(tasks);
  });
}

}  // namespace

Cases price_cases() {
  return {{"speedup", speedup}, {"lone_task", lone_task},         {"idle_load", idle_load},
          {"stream", stream},   {"stream_memory", stream_memory}, {"submitters", submitters}};
}

}  // namespace bench

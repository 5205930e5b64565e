#pragma once

#include "support/graph.hpp"
#include "support/harness.hpp"

#include <cstdint>
#include <functional>
#include <memory>

namespace bench {

/// A task runtime with `Request::count` worker threads besides the calling thread, which may help them.
class Runner {
 public:
  Runner() = default;
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  virtual ~Runner() = default;

  // Each returns the microseconds from the first submission until all tasks are done.

  /// Submits `tally(1)` to `tally(count)`, one by one.
  [[nodiscard]] virtual double run_independent(std::uint64_t count) = 0;
  [[nodiscard]] virtual double run(Graph& graph) = 0;
};

using MakeRunner = std::function<std::unique_ptr<Runner>(const Request&)>;

/// Runs `count` independent tasks, checks them, and returns the microseconds a task.
[[nodiscard]] double time_independent(Runner& runner, std::uint64_t count);

/// The median microseconds a task, with each run checked against a serial one.
[[nodiscard]] double time_graph(const Request& request, Runner& runner, Graph graph);

/// The cases that every CPU runtime has.
[[nodiscard]] Cases cpu_cases(const MakeRunner& make);

template <class SomeRunner>
[[nodiscard]] Cases cpu_cases() {
  return cpu_cases([](const Request& request) { return std::make_unique<SomeRunner>(request); });
}

/// The microseconds that `submit_and_wait(number)` takes, which must have another thread call `tally(number)`.
[[nodiscard]] double time_round_trip(const Request& request, const std::function<void(std::uint64_t)>& submit_and_wait);

/// The milliseconds that `fibonacci(22)` takes, which must start a task for each of its two terms and wait for both.
[[nodiscard]] double time_fibonacci(const Request& request, const std::function<long(int)>& fibonacci);

void require_tally_up_to(std::uint64_t count);

}  // namespace bench

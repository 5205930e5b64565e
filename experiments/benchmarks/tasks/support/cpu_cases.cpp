#include "support/cpu_cases.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace bench {
namespace {

constexpr std::size_t kTasks = 200'000;
constexpr std::uint32_t kWidth = 64;

// The length of the shortest task that keeps the workers half busy, between the two nearest lengths that were tried.
double smallest_task(const Request& request, Runner& runner) {
  constexpr double kGrowth = 1.5;
  constexpr double kLongest = 1000;
  const Request brief{.variant = request.variant, .scale = request.scale / 10};
  Graph graph = Graph::stencil(kWidth, std::max<std::size_t>(20, request.scaled(200)));
  const auto efficiency = [&](double microseconds) {
    graph.rounds = static_cast<std::uint32_t>(microseconds * rounds_per_microsecond());
    return microseconds / request.count / time_graph(brief, runner, graph);
  };
  double length = time_graph(brief, runner, graph) * request.count / 2;
  double here = efficiency(length);
  const bool too_short = here < 0.5;
  const double factor = too_short ? kGrowth : 1 / kGrowth;
  while (length < kLongest) {
    const double there = efficiency(length * factor);
    if ((there < 0.5) != too_short) return length * std::pow(factor, (0.5 - here) / (there - here));
    here = there;
    length *= factor;
  }
  return HUGE_VAL;
}

}  // namespace

void require_tally_up_to(std::uint64_t count) {
  require(collect_tally() == count * (count + 1) / 2, "the tasks did not run once each");
}

double time_independent(Runner& runner, std::uint64_t count) {
  const double microseconds = runner.run_independent(count);
  require_tally_up_to(count);
  return microseconds / static_cast<double>(count);
}

double time_graph(const Request& request, Runner& runner, Graph graph) {
  Graph serial = graph;
  serial.rounds = 0;
  serial.reset();
  for (const Step& step : serial.steps) serial.run(step);
  return median_of(request, [&] {
    graph.reset();
    const double microseconds = runner.run(graph);
    require(std::ranges::equal(graph.cells, serial.cells, {}, &Cell::value, &Cell::value),
            "the result differs from that of a serial run");
    return microseconds / static_cast<double>(graph.steps.size());
  });
}

double time_fibonacci(const Request& request, const std::function<long(int)>& fibonacci) {
  return median_of(request, [&] {
    long result = 0;
    const double microseconds = microseconds_for([&] { result = fibonacci(22); });
    require(result == 17'711, "the Fibonacci number is wrong");
    return microseconds / 1000;
  });
}

double time_round_trip(const Request& request, const std::function<void(std::uint64_t)>& submit_and_wait) {
  const std::uint64_t count = request.scaled(2000);
  return median_of(request, [&] {
    const double microseconds = microseconds_for([&] {
      for (std::uint64_t i = 1; i <= count; ++i) submit_and_wait(i);
    });
    require_tally_up_to(count);
    return microseconds / static_cast<double>(count);
  });
}

Cases cpu_cases(const MakeRunner& make) {
  const auto of_graph = [make](Graph (*build)(const Request&)) {
    return [=](const Request& request) { return time_graph(request, *make(request), build(request)); };
  };
  return {
      {"independent",
       [make](const Request& request) {
         const auto runner = make(request);
         return median_of(request, [&] { return time_independent(*runner, request.scaled(kTasks)); });
       }},
      {"chain", of_graph([](const Request& request) { return Graph::chain(request.scaled(kTasks)); })},
      {"stencil", of_graph([](const Request& request) { return Graph::stencil(kWidth, request.scaled(2000)); })},
      {"cholesky_graph", of_graph([](const Request& /*request*/) { return Graph::cholesky(40); })},
      {"smallest_task", [make](const Request& request) { return smallest_task(request, *make(request)); }},
  };
}

}  // namespace bench

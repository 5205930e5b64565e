#include "ours/counters.hpp"
#include "ours/runner.hpp"

namespace bench {
namespace {

void increment_opencl(sl::OpenClTask& task, sl::VariableView<unsigned> counter) {
  static const sl::OpenClProgram program(kOpenClSource);
  task.launch(program, "increment", {.global = 1}, counter);
}

struct OpenClCounters final : HandleCounters {
  explicit OpenClCounters(const Request& /*request*/)
      : HandleCounters({.gpus = 0, .opencl = 1, .models = ""}, {.opencl = 1},
                       {"increment", sl::on_opencl(increment_opencl)}) {}
};

double round_trip(const Request& request) {
  const Smlease runner(request);
  return time_round_trip(request, [&](std::uint64_t number) { runner.context.submit(kTally, number).wait(); });
}

long fibonacci(const sl::Context& context, int n) {
  if (n < 2) return n;
  long first = 0;
  long second = 0;
  const sl::Task other = context.submit([&] { first = fibonacci(context, n - 1); });
  context.submit([&] { second = fibonacci(context, n - 2); }).wait();
  other.wait();
  return first + second;
}

double recursion(const Request& request) {
  const Smlease runner(request);
  return time_fibonacci(request, [&](int n) { return fibonacci(runner.context, n); });
}

double start_and_stop(const Request& request) {
  return median_of(request, [&] {
    const double microseconds = microseconds_for([&] { Smlease(request).context.submit(kTally, 1).wait(); });
    require_tally_up_to(1);
    return microseconds / 1000;
  });
}

/// Counts the devices for which the suite has cases.
Cases machine_cases() {
  return {{"cores", [](const Request&) { return sl::Runtime({.gpus = 0, .opencl = 0}).machine().cores.size(); }},
          {"gpus", [](const Request&) { return sl::Runtime({.opencl = 0}).machine().gpus.size(); }},
          {"opencl_devices", [](const Request&) { return sl::Runtime({.gpus = 0}).machine().opencl.size(); }}};
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  bench::Cases cases = bench::cpu_cases<bench::Smlease>();
  cases.emplace("fibonacci", bench::recursion);
  cases.emplace("round_trip", bench::round_trip);
  cases.emplace("start_cpu", bench::start_and_stop);
  cases.merge(bench::device_cases<bench::OpenClCounters>("opencl"));
  cases.merge(bench::price_cases());
  cases.merge(bench::operation_cases());
  cases.merge(bench::machine_cases());
  return bench::serve(argc, argv, cases);
}

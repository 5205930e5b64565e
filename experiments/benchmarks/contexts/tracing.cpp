// What a trace costs, on tasks of 50 microseconds and on empty ones.
#include "parts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <random>

namespace bench {
namespace {

using namespace std::chrono_literals;

// Independent chains, four for each worker.
double microseconds_a_task(const std::string& trace, std::chrono::microseconds length, int tasks) {
  static const sl::Codelet spin{"spin",
                                sl::on_cpu([](sl::CpuTask&, std::chrono::microseconds time, sl::VariableView<int> x) {
                                  ++*x;
                                  if (time == 0us) return;
                                  const auto end = std::chrono::steady_clock::now() + time;
                                  while (std::chrono::steady_clock::now() < end) {
                                  }
                                })};
  const sl::Runtime runtime = fresh_runtime({.gpus = 0, .trace = trace});
  const int workers = std::max(1, static_cast<int>(runtime.machine().cores.size()) / 2);
  const sl::Context context = runtime.context({.cpus = workers});
  std::vector<int> counts(64 * workers);
  std::vector<sl::Variable<int>> chains;
  for (std::size_t i = 0; i < counts.size(); i += 16) chains.push_back(runtime.variable(counts[i]));
  return 1e6 / tasks * seconds_of([&] {
           for (int i = 0; i < tasks; ++i) context.submit(spin, length, sl::read_write(chains[i % chains.size()]));
           context.wait();
         });
}

}  // namespace

void tracing() {
  const auto folder = std::filesystem::temp_directory_path() / fmt::format("smlease-{:x}", std::random_device()());
  fmt::print("{:<28} {:>8} {:>8} {:>7}\n", "us a task, on half the cores", "off", "traced", "ratio");
  for (const auto length : {50us, 0us}) {
    const auto us = medians(7, {[&] { return microseconds_a_task("", length, 16'384); },
                                [&] { return microseconds_a_task(folder, length, 16'384); }});
    fmt::print("tasks of {:>2} us {:>22.3f} {:>8.3f} {:>7.3f}\n", length.count(), us[0], us[1], us[1] / us[0]);
  }
  std::filesystem::remove_all(folder);
}

}  // namespace bench

// growth_benchmark [TEXT]: for each count in the interface whose name has TEXT, the processor time at one size and at
// ten times that. A ratio near 10 is linear.
#include "cases.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <ctime>

namespace growth {
namespace {

// The least of three runs.
double milliseconds(const Case& tried, std::size_t size) {
  double least = 0;
  for (int round = 0; round < 3; ++round) {
    Setup setup(size, tried.gpus);
    const std::clock_t start = std::clock();
    tried.run(setup);
    setup.runtime.wait();
    const double time = 1000 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    least = round == 0 ? time : std::min(least, time);
  }
  return least;
}

bool can_run(const Case& tried) {
  return tried.gpus == 0 || std::ssize(sl::Runtime({.opencl = 0, .models = ""}).machine().gpus) >= tried.gpus;
}

void measure(const Case& tried) {
  if (!can_run(tried)) return fmt::print("{:30} needs a GPU\n", tried.name);
  const double small = milliseconds(tried, tried.size);
  const double large = milliseconds(tried, 10 * tried.size);
  fmt::print("{:30} {:7} {:9.2f} {:14.2f} {:6.1f}\n", tried.name, tried.size, small, large, large / small);
  std::fflush(stdout);
}

}  // namespace
}  // namespace growth

int main(int argc, char** argv) {
  fmt::print("{:30} {:>7} {:>9} {:>14} {:>6}\n", "count of", "size", "time, ms", "ten times, ms", "ratio");
  for (const auto& cases : {growth::context_cases(), growth::task_cases(), growth::data_cases(), growth::gpu_cases()}) {
    for (const growth::Case& tried : cases) {
      if (argc == 1 || tried.name.find(argv[1]) != std::string_view::npos) growth::measure(tried);
    }
  }
}

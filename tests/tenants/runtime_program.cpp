// runtime_program [CORES [GPUS]]
// Resizes a context to each count of cores in its input, and answers with its cores and with whom they overlap.
#include <smlease/smlease.hpp>

#include <fmt/format.h>

#include <iostream>

int main(int argc, char** argv) {
  const auto cpus = argc > 1 ? std::optional(std::stoi(argv[1])) : std::nullopt;
  const int gpus = argc > 2 ? std::stoi(argv[2]) : 0;
  const smlease::Context context =
      smlease::Runtime({.cpus = cpus, .gpus = gpus, .opencl = 0, .models = ""}).context({});
  for (int count = 0; std::cin >> count;) {
    context.resize({.cpus = count});
    const smlease::Lease lease = context.lease();
    std::cout << fmt::format("[[{}], \"{}\"]\n", fmt::join(lease.cpus, ", "), fmt::join(lease.overlaps, ", "))
              << std::flush;
  }
}

// Resizes a context to each count of cores in its input, and answers with its cores and with whom they overlap.
#include <smlease/smlease.hpp>

#include <fmt/format.h>

#include <iostream>

int main(int argc, char** argv) {
  const auto cpus = argc > 1 ? std::optional(std::stoi(argv[1])) : std::nullopt;
  const smlease::Context context = smlease::Runtime({.cpus = cpus, .gpus = 0, .opencl = 0, .models = ""}).context({});
  for (int count = 0; std::cin >> count;) {
    context.resize({.cpus = count});
    const smlease::Lease lease = context.lease();
    std::cout << fmt::format("[[{}], \"{}\"]\n", fmt::join(lease.cpus, ", "), fmt::join(lease.overlaps, ", "))
              << std::flush;
  }
}

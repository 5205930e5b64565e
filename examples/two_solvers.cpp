// Two OpenMP solvers in one process. Each would take every core; in a context, each gets exactly its own.
#include <smlease/smlease.hpp>

#include <omp.h>

#include <cmath>
#include <cstdio>
#include <future>
#include <vector>

namespace sl = smlease;

/// Jacobi's method for u[i] - (u[i - 1] + u[i + 1]) / 4 = 1 on a ring, which u = 2 solves. Returns the largest error.
double solve(int size, int sweeps) {
  std::vector<double> u(size);
  std::vector<double> next(size);
  for (int sweep = 0; sweep < sweeps; ++sweep) {
#pragma omp parallel for
    for (int i = 0; i < size; ++i) next[i] = 1 + (u[(i + size - 1) % size] + u[(i + 1) % size]) / 4;
    u.swap(next);
  }
  double error = 0;
  for (const double value : u) error = std::fmax(error, std::fabs(value - 2));
  std::printf("%d unknowns on %d threads: error %.1e\n", size, omp_get_max_threads(), error);
  return error;
}

int main() {
  const sl::Runtime runtime({.gpus = 0, .opencl = 0});
  const int cores = static_cast<int>(runtime.machine().cores.size());
  const sl::Context coarse = runtime.context({.name = "coarse", .cpus = cores / 2});
  const sl::Context fine = runtime.context({.name = "fine", .cpus = sl::all});
  fine.set_heir(coarse);

  auto other = std::async([&] { return coarse.run([] { return solve(100'000, 200); }); });
  const double error = fine.run([] { return solve(400'000, 100); });
  fine.close();  // Its cores go to the heir, whose next call has them all.
  return std::fmax(std::fmax(error, other.get()), coarse.run([] { return solve(400'000, 100); })) < 1e-12 ? 0 : 1;
}

// Two OpenMP workloads that each ask for every core: in contexts, together unmanaged, and one after the other.
#include "parts.hpp"

#include <fmt/core.h>
#include <omp.h>
#include <Eigen/Core>

#include <cmath>
#include <future>

namespace bench {
namespace {

using Work = std::function<void()>;

// Jacobi's method for u - (sum of the four neighbours) / 8 = 1, which u = 2 solves far from the edges.
void jacobi(Eigen::Index n, int sweeps) {
  Eigen::ArrayXXd u(n, n);
  Eigen::ArrayXXd next(n, n);
#pragma omp parallel for
  for (Eigen::Index j = 0; j < n; ++j) u.col(j) = next.col(j) = 0;
  for (int sweep = 0; sweep < sweeps; ++sweep) {
#pragma omp parallel for
    for (Eigen::Index j = 1; j < n - 1; ++j) {
      for (Eigen::Index i = 1; i < n - 1; ++i)
        next(i, j) = 1 + (u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1)) / 8;
    }
    u.swap(next);
  }
  if (std::abs(u(n / 2, n / 2) - 2) > 1e-9) throw sl::Error("Jacobi's method did not converge");
}

void products(Eigen::Index n, int count) {
  const Eigen::MatrixXd a = Eigen::MatrixXd::Constant(n, n, 0.5);
  Eigen::MatrixXd c = Eigen::MatrixXd::Zero(n, n);
  for (int i = 0; i < count; ++i) c.noalias() += a * a;
  if ((c.array() != 0.25 * static_cast<double>(n * count)).any()) throw sl::Error("a product is wrong");
}

// Each on a new thread, so that no OpenMP team lingers from another variant.
void side_by_side(const std::vector<Work>& works) {
  std::vector<std::future<void>> running;
  running.reserve(works.size());
  for (const Work& work : works) running.push_back(std::async(std::launch::async, work));
  for (auto& work : running) work.get();
}

}  // namespace

void openmp() {
  const sl::Runtime runtime = fresh_runtime({.gpus = 0});
  const int cores = static_cast<int>(runtime.machine().cores.size());
  const sl::Context whole = runtime.context({.cpus = sl::all});
  const sl::Context left = whole.context({.cpus = (cores + 1) / 2});
  const sl::Context right = whole.context({.cpus = sl::all});
  const Work region = [] {
    volatile int threads = 0;
#pragma omp parallel
#pragma omp single
    threads = omp_get_num_threads();
    static_cast<void>(threads);
  };
  const auto us = medians(15, {[&] { return 1e6 * seconds_of([&] { whole.run(region); }); },
                               [&] { return 1e6 * seconds_of([&] { side_by_side({region}); }); }});
  fmt::print("an empty region on all cores: {:.0f} us through run, {:.0f} us on a new thread\n", us[0], us[1]);

  const std::vector<std::pair<const char*, Work>> works{{"Jacobi 256", [] { jacobi(256, 3000); }},
                                                        {"Jacobi 1024", [] { jacobi(1024, 1000); }},
                                                        {"Eigen products 512", [] { products(512, 16); }}};
  fmt::print("{} cores, ms: {:>20} {:>10} {:>10} {:>16}\n", cores, "contexts", "unmanaged", "in turn",
             "in one context");
  for (const auto& [name, work] : works) {
    const auto timed = [](Work action) { return [action = std::move(action)] { return 1e3 * seconds_of(action); }; };
    const Work& w = work;
    const auto ms = medians(5, {timed([&] { side_by_side({[&] { left.run(w); }, [&] { right.run(w); }}); }),
                                timed([&] { side_by_side({w, w}); }), timed([&] { side_by_side({[&] { w(), w(); }}); }),
                                timed([&] { whole.run([&] { w(), w(); }); })});
    fmt::print("two of {:<18} {:>8.1f} {:>10.1f} {:>10.1f} {:>16.1f}\n", name, ms[0], ms[1], ms[2], ms[3]);
  }
}

}  // namespace bench

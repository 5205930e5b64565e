// The default policy on all cores and a GPU together, beside the GPU alone.
#include "parts.hpp"

#include <smlease/kernels/support/products.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace bench {
namespace {

using Tile = sl::Vector<float>;
using In = sl::VectorView<const float>;
using Out = sl::VectorView<float>;

/// C += A B in square tiles of ones, by cuBLAS in fp32 and by Eigen.
class TiledProduct final : public sl::Workload {
 public:
  TiledProduct(const sl::Runtime& runtime, std::size_t side, std::size_t tiles) : side_(side), tiles_(tiles) {
    for (std::size_t i = 0; i < 3 * tiles * tiles; ++i) {
      const auto host = sl::acquire(sl::write(all_.emplace_back(runtime.vector<float>(side * side))));
      std::fill_n(&host[0], side * side, 1.0F);
    }
  }

  sl::Request submit(sl::Context& context, bool /*native*/) override {
    static const sl::Codelet product{"tile product", sl::on_cpu([](sl::CpuTask&, std::size_t n, In a, In b, Out c) {
                                       sl::kernels::host_accumulate({n, n, n}, 1, a.data(), b.data(), c.data());
                                     }),
                                     sl::on_cuda([](sl::CudaTask& t, std::size_t n, In a, In b, Out c) {
                                       sl::kernels::blas_accumulate(t.cublas(), sl::kernels::Precision::fp32, {n, n, n},
                                                                    1, a.data(), b.data(), c.data());
                                     })};
    for (std::size_t place = 0; place < tiles_ * tiles_; ++place) {
      const std::size_t i = place / tiles_;
      const std::size_t j = place % tiles_;
      for (std::size_t k = 0; k < tiles_; ++k) {
        context.submit(product, side_, sl::read(at(0, i, k)), sl::read(at(1, k, j)), sl::read_write(at(2, i, j)));
      }
    }
    ++products_;
    return {};
  }

  std::optional<std::string> fault() override {
    const auto expected = static_cast<float>(1 + products_ * side_ * tiles_);
    for (std::size_t place = 0; place < tiles_ * tiles_; ++place) {
      const auto host = sl::acquire(sl::read(at(2, 0, place)));
      if (std::any_of(host.data(), host.data() + host.size(), [&](float x) { return x != expected; }))
        return "a tile is wrong";
    }
    return std::nullopt;
  }

 private:
  const Tile& at(std::size_t matrix, std::size_t i, std::size_t j) { return all_[(matrix * tiles_ + i) * tiles_ + j]; }

  std::size_t side_;
  std::size_t tiles_;
  std::size_t products_ = 0;
  std::vector<Tile> all_;
};

using Maker = std::function<std::unique_ptr<sl::Workload>(sl::Runtime&)>;

// Each variant has its own data, which stays where its last task left it.
void compare(sl::Runtime& runtime, const char* name, int requests, const Maker& make) {
  const auto alone = make(runtime);
  const auto mixed = make(runtime);
  const auto variant = [&](sl::Workload& workload, int cpus) {
    return [&, cpus] {
      sl::Context context = runtime.context({.cpus = cpus, .sms = sl::all});
      submit(workload, context, 1);
      context.wait();
      return 1e3 * seconds_of([&] { submit(workload, context, requests), context.wait(); });
    };
  };
  const auto ms = medians(5, {variant(*alone, 0), variant(*mixed, static_cast<int>(runtime.machine().cores.size()))});
  fmt::print("{:<40} {:>9.1f} {:>9.1f} {:>7.3f}\n", name, ms[0], ms[1], ms[1] / ms[0]);
  verify(*alone);
  verify(*mixed);
}

Maker tiled(std::size_t side, std::size_t tiles) {
  return [=](sl::Runtime& runtime) { return std::make_unique<TiledProduct>(runtime, side, tiles); };
}

Maker chains(const char* workload, const sl::Arguments& arguments, std::size_t count) {
  return [=](sl::Runtime& runtime) {
    return make_workload(runtime, workload, arguments, {.cpu = true, .cuda = true}, count);
  };
}

}  // namespace

void heft() {
  sl::Runtime runtime = fresh_runtime();
  fmt::print("{:<40} {:>9} {:>9} {:>7}\n", "ms", "GPU", "with CPU", "ratio");
  compare(runtime, "GEMM 6144 in tiles of 1024", 4, tiled(1024, 6));
  compare(runtime, "GEMM 4096 in tiles of 256", 1, tiled(256, 16));
  compare(runtime, "GEMM 1024 in tiles of 64", 2, tiled(64, 16));
  compare(runtime, "chain of 10,000 axpy of 256", 10'000, chains("axpy", {{{"n", 256.0}}}, 1));
  compare(runtime, "chain of 10,000 axpy of 2^18", 10'000, chains("axpy", {{{"n", 0x1p18}}}, 1));
  compare(runtime, "64 chains of 150 gemm 64 x 16 x 64", 150,
          chains("gemm", {{{"n", 1024.0}, {"m", 64.0}, {"k", 64.0}}}, 64));
}

}  // namespace bench

// Writes a matrix in tiles, and reads it through other splits. Nothing is gathered in between.
#include <smlease/smlease.hpp>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <numeric>

namespace sl = smlease;

int main() {
  const sl::Runtime runtime({.gpus = 0, .opencl = 0});
  const sl::Context context = runtime.context({.cpus = sl::all});

  const sl::Matrix<int> matrix = runtime.matrix<int>(1000, 800);
  const auto rows = sl::split(matrix, sl::blocks(4));                          // Four blocks of rows.
  const auto columns = sl::split(matrix, sl::Cut(), sl::lengths({300, 500}));  // Rows uncut, columns as chosen.
  const auto tiles = sl::split(matrix, sl::tiles(512), sl::tiles(512));        // The last may be smaller.
  const auto halos = sl::split(matrix, sl::blocks(8).halo(2));                 // They overlap, and can only be read.
  const auto inner = sl::split(tiles(0, 0), sl::blocks(2));                    // A part is a handle like any other.

  const sl::Codelet fill{"fill", sl::on_cpu([](sl::CpuTask&, sl::MatrixView<int> part) {
                           for (std::size_t j = 0; j < part.cols(); ++j) std::fill_n(&part(0, j), part.rows(), 1);
                         })};
  for (const auto& tile : tiles) context.submit(fill, sl::write(tile));

  std::atomic<int> sum = 0;
  const sl::Codelet add{"add", sl::on_cpu([&](sl::CpuTask&, sl::MatrixView<const int> part) {
                          for (std::size_t j = 0; j < part.cols(); ++j) {
                            sum += std::reduce(&part(0, j), &part(0, j) + part.rows());
                          }
                        })};
  const auto sum_of = [&](const auto& parts) {
    for (const auto& part : parts) context.submit(add, sl::read(part));
    context.wait();
    std::printf("%zu parts hold %d elements\n", parts.size(), sum.load());
    return sum.exchange(0);
  };
  const bool whole = sum_of(rows) == 1000 * 800 && sum_of(columns) == 1000 * 800;
  return whole && sum_of(halos) == (1000 + 7 * 4) * 800 && sum_of(inner) == 512 * 512 ? 0 : 1;
}

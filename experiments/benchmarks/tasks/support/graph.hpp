#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace bench {

struct alignas(64) Cell {
  std::uint64_t value = 0;
};

/// A task that reads up to three cells and updates another.
struct Step {
  std::uint32_t out = 0;
  std::uint32_t input_count = 0;
  std::array<std::uint32_t, 3> in{};

  [[nodiscard]] std::span<const std::uint32_t> inputs() const { return {in.data(), input_count}; }
};

/// Keeps a core busy without touching memory.
inline void spin(std::uint32_t rounds) {
  std::uint64_t x = 3;
  for (std::uint32_t i = 0; i < rounds; ++i) {
    x *= x;
    asm volatile("" : "+r"(x));
  }
}

/// How many rounds of `spin` take a microsecond.
[[nodiscard]] double rounds_per_microsecond();

/// The body of a step. Any two steps that conflict give another result in the other order.
inline void update(Cell& out, std::uint64_t sum_of_inputs, std::uint32_t rounds) {
  spin(rounds);
  out.value = out.value * 6364136223846793005U + sum_of_inputs + 1;
}

/// Tasks in submission order, and their data.
struct Graph {
  std::vector<Step> steps;
  std::vector<Cell> cells;
  std::uint32_t rounds = 0;  ///< Of `spin` in each step.

  [[nodiscard]] static Graph chain(std::size_t length);
  [[nodiscard]] static Graph stencil(std::uint32_t width, std::size_t length);
  [[nodiscard]] static Graph cholesky(std::uint32_t tiles);

  void reset();

  void run(const Step& step) {
    std::uint64_t sum = 0;
    for (const std::uint32_t input : step.inputs()) sum += cells[input].value;
    update(cells[step.out], sum, rounds);
  }

  /// For each step, those that it must follow, for runtimes that cannot infer them.
  [[nodiscard]] std::vector<std::vector<std::uint32_t>> predecessors() const;
};

/// The body of an independent task: adds to a sum of the calling thread's own.
void tally(std::uint64_t number);

/// The total of all threads' sums, which start again from zero.
[[nodiscard]] std::uint64_t collect_tally();

}  // namespace bench

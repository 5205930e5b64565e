// Tasks without codelets: one for each part of a vector, and then one for the whole.
#include <smlease/smlease.hpp>

#include <numeric>

namespace sl = smlease;

int main() {
  const sl::Runtime runtime({.gpus = 0, .opencl = 0});
  const sl::Context context = runtime.context({.cpus = sl::all});
  const auto x = runtime.vector<std::size_t>(1000);
  const auto total = runtime.variable<std::size_t>();

  const auto parts = sl::split(x, sl::blocks(4));
  const auto number = [](sl::Range range, auto part) { std::iota(part.begin(), part.end(), range.first); };
  context.submit_each(number, sl::each(parts.ranges()), sl::write(parts));
  context.submit([](auto all, auto sum) { *sum = std::reduce(all.begin(), all.end()); }, sl::read(x), sl::write(total));

  return *sl::acquire(sl::read(total)) == 499'500 ? 0 : 1;
}

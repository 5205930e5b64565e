#pragma once

#include <smlease/smlease.hpp>

#include <algorithm>
#include <functional>
#include <future>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace growth {

namespace sl = smlease;

inline constexpr auto kNothing = [] {};
inline constexpr auto kAddOne = [](sl::VectorView<int> x) { ++x[0]; };
inline constexpr auto kFill = [](sl::VectorView<int> x) { std::ranges::fill(x, 1); };

/// What every case starts with: a context on one core, and `n` numbers.
struct Setup {
  Setup(std::size_t count, int gpus) : n(count), values(count), runtime({.gpus = gpus, .opencl = 0, .models = ""}) {}

  std::size_t n;
  std::vector<int> values;
  sl::Runtime runtime;
  sl::Context context = runtime.context({.cpus = 1, .lends = true, .shares = true});

  [[nodiscard]] sl::Vector<int> whole() { return runtime.vector(std::span{values}); }
  [[nodiscard]] sl::Parts<sl::Vector<int>> parts() { return sl::split(whole(), sl::blocks(n)); }
  [[nodiscard]] std::vector<sl::Vector<int>> handles() {
    return times([this](std::size_t i) { return runtime.vector(std::span{values}.subspan(i, 1)); });
  }

  template <class Make>
  std::vector<std::invoke_result_t<Make, std::size_t>> times(Make make) const {
    std::vector<std::invoke_result_t<Make, std::size_t>> made;
    made.reserve(n);
    for (std::size_t i = 0; i < n; ++i) made.push_back(make(i));
    return made;
  }

  std::vector<sl::Context> open(const sl::ContextOptions& options) const {
    return times([&](std::size_t) { return runtime.context(options); });
  }

  template <class Handles>
  void one_task_on(const Handles& all, sl::Mode mode) const {
    static const sl::AnyCodelet codelet{"all", {.cpu = [](sl::CpuTask&) {}}};
    context.submit_any(codelet, times([&](std::size_t i) { return sl::Access{all[i].data().get(), mode}; })).wait();
  }

  /// Calls `action` while a task keeps the core.
  void while_busy(const std::function<void()>& action) const {
    std::promise<void> begun;
    std::promise<void> over;
    const sl::Task busy = context.submit([&] { begun.set_value(), over.get_future().wait(); });
    begun.get_future().wait();
    action();
    over.set_value();
    busy.wait();
  }

  void cancel_one_by_one(const sl::Context& where) const {
    for (const sl::Task& task : times([&](std::size_t) { return where.submit(kNothing); })) where.cancel(task);
  }
};

template <class Body>
void run_in_each(const std::vector<sl::Context>& contexts, Body body) {
  for (const sl::Context& context : contexts) context.submit(body).wait();
}

inline void expect_failure(const sl::Context& context) try {
  context.wait();
  throw std::logic_error("no task has failed");
} catch (const sl::TaskError&) {
  // As it should.
}

/// One count in the interface, and the smaller of its two sizes.
struct Case {
  std::string_view name;
  std::size_t size;
  void (*run)(Setup&);
  int gpus = 0;  ///< It is left out on a machine with fewer.
};

[[nodiscard]] std::vector<Case> context_cases();
[[nodiscard]] std::vector<Case> task_cases();
[[nodiscard]] std::vector<Case> data_cases();
[[nodiscard]] std::vector<Case> gpu_cases();

}  // namespace growth

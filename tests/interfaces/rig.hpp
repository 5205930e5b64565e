#pragma once

#include "support/tasks.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

namespace smlease::testing {

inline constexpr std::size_t kMiB = 1U << 20U;

/// A codelet that calls `work` with the task's operands: on a core at once, and on a fake device as its kernel.
inline AnyCodelet anywhere(const std::function<void(const std::vector<Operand>&)>& work) {
  const auto bound = [work](const RunningTask& task) {
    std::vector<Operand> operands;
    operands.reserve(task.operand_count());
    for (std::size_t i = 0; i < task.operand_count(); ++i) operands.push_back(task.operand(i));
    return [work, operands] { work(operands); };
  };
  const auto on_device = [bound](const DeviceTask& task) { as_fake(task.queue()).enqueue(bound(task)); };
  return {"work", {.cpu = [bound](CpuTask& task) { bound(task)(); }, .cuda = on_device, .opencl = on_device}};
}

/// Submits a task that calls `work` with the views of the accesses.
template <class Work, class... H, Mode... M>
Task run(const Context& context, Work work, TypedAccess<H, M>... accesses) {
  const auto typed = [work](const std::vector<Operand>& operands) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      work(std::conditional_t<M == Mode::read, typename H::ConstView, typename H::View>::of(operands[I])...);
    }(std::index_sequence_for<H...>());
  };
  return context.submit_any(anywhere(typed), std::array<Access, sizeof...(H)>{accesses...});
}

inline std::vector<int> counting(std::size_t size) {
  std::vector<int> values(size);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

inline std::vector<int> contents(const Vector<int>& handle) {
  const auto view = acquire(read(handle));
  return {view.begin(), view.end()};
}

inline std::function<void(VectorView<int>)> fill_with(int value) {
  return [value](VectorView<int> x) { std::ranges::fill(x, value); };
}

inline void increment(VectorView<int> x) {
  for (int& element : x) ++element;
}

/// Two cores, a fake GPU and a fake OpenCL device, each kind with a context of its own.
class Rig : public ::testing::Test {
 protected:
  [[nodiscard]] FakeDevice& fake_gpu() const { return as_fake(*hardware_.gpus[0]); }
  [[nodiscard]] DataCounters counters() const { return runtime_.data_counters(); }
  [[nodiscard]] std::array<Context, 3> everywhere() const { return {cpu_, gpu_, opencl_}; }

  Hardware hardware_ = fake_hardware({.cores = 2, .gpus = 1, .opencl = 1});
  Runtime runtime_ = Runtime::on(hardware_);
  Context cpu_ = runtime_.context({.cpus = 2, .shares = true});
  Context gpu_ = runtime_.context({.sms = 64});
  Context opencl_ = runtime_.context({.opencl = 1});
};

}  // namespace smlease::testing

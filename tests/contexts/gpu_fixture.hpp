#pragma once

#include "gpu_kernels.hpp"
#include "partition/gpu_fixture.hpp"

#include <smlease/smlease.hpp>

#include <algorithm>
#include <optional>
#include <vector>

namespace smlease::testing {

using gpu_kernels::Update;

/// Values on which updates are submitted, and what a serial run makes of them.
class Chain {
 public:
  Chain(const Runtime& runtime, int blocks)
      : blocks_(blocks), values_(runtime.vector<unsigned>(static_cast<std::size_t>(blocks) * gpu_kernels::kThreads)) {
    auto host = acquire(write(values_));
    for (unsigned i = 0; i < host.size(); ++i) host[i] = i;
  }

  template <class C>
  Task submit(const Context& context, const C& codelet, Update update = {}) {
    update.blocks = blocks_;
    update.number = ++number_;
    factor_ *= 3;
    offset_ = 3 * offset_ + number_;
    return context.submit(codelet, update, read_write(values_));
  }

  [[nodiscard]] bool is_right() const {
    const auto host = acquire(read(values_));
    for (unsigned i = 0; i < host.size(); ++i) {
      if (host[i] != factor_ * i + offset_) return false;
    }
    return true;
  }

 private:
  int blocks_;
  Vector<unsigned> values_;
  unsigned number_ = 0;
  unsigned factor_ = 1;
  unsigned offset_ = 0;
};

class RuntimeOnGpu : public GpuTest {
 protected:
  using Updater = Codelet<Update, VectorView<unsigned>>;
  static constexpr std::size_t kHardwareIds = 1024;

  void SetUp() override {
    GpuTest::SetUp();
    if (!IsSkipped()) runtime_.emplace(RuntimeOptions{.gpus = 1, .opencl = 0});
  }

  [[nodiscard]] const Runtime& runtime() const { return runtime_.value(); }

  /// The SMs that `Update::starts` has counted.
  [[nodiscard]] SmSet counted(const Values& starts) const {
    SmSet sms;
    const std::vector<unsigned> counts = starts.read();
    for (int id = 0; id < std::ssize(counts); ++id) {
      if (counts[id] > 0) sms.insert(gpu().logical_sm(id));
    }
    return sms;
  }

  /// Where a long launch on the context runs.
  [[nodiscard]] std::string sms_seen(const Context& context, const Updater& codelet) const {
    const Values starts(kHardwareIds);
    Chain chain(runtime(), 2 * blocks_to_fill(gpu().sms()));
    chain.submit(context, codelet, {.cycles = 200'000, .starts = starts.data()});
    EXPECT_TRUE(chain.is_right());
    return counted(starts).to_string();
  }

  const Updater marked_{"marked", on_cuda([](CudaTask& t, Update update, VectorView<unsigned> values) {
                          update.values = values.data();
                          t.cuda().launch(gpu_kernels::marked::call(update));
                        })};

  /// A library kernel, where the lease has a group for one.
  const Updater library_{
      "library", on_cuda([](CudaTask& t, Update update, VectorView<unsigned> values) {
        update.values = values.data();
        const bool confined = !t.library_sms().empty();
        t.cuda().launch((confined ? gpu_kernels::untransformed::call : gpu_kernels::marked::call)(update));
      })};

 private:
  std::optional<Runtime> runtime_;
};

}  // namespace smlease::testing

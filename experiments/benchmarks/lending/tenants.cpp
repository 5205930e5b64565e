#include "tenants.hpp"

#include <smlease/partition/cuda/driver_api.hpp>

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <span>

namespace lending {
namespace {

namespace sl = smlease;

class InContext final : public Place {
 public:
  InContext(const sl::Runtime& runtime, sl::Context context)
      : context_(std::move(context)), order_(runtime.variable<int>()) {}

  void submit(const Job& job) override {
    auto codelet = codelets_.find(&job);
    if (codelet == codelets_.end()) {
      const auto body = [&job](sl::CudaTask& t, sl::VariableView<int>) { job.in_task(t); };
      codelet = codelets_.try_emplace(&job, job.name, sl::on_cuda(body)).first;
    }
    tasks_.push_back(context_.submit(codelet->second, sl::write(order_)));
  }

  void wait(std::size_t left) override {
    for (; tasks_.size() > left; tasks_.pop_front()) {
      while (!tasks_.front().wait_for({})) {
      }
    }
  }

  // The runtime decides how many of them the device sees.
  [[nodiscard]] std::size_t depth() const override { return 4; }

 private:
  sl::Context context_;
  sl::Variable<int> order_;
  std::map<const Job*, sl::Codelet<sl::VariableView<int>>> codelets_;
  std::deque<sl::Task> tasks_;
};

class OnStream final : public Place {
 public:
  /// Without `groups`, a plain stream.
  OnStream(const sl::Gpu& gpu, std::span<CUdevResource> groups, bool urgent, int sm_target) : bare_{gpu, {}, {}} {
    int low = 0;
    int high = 0;
    check(cudaDeviceGetStreamPriorityRange(&low, &high));
    if (groups.empty()) {
      check(cudaStreamCreateWithPriority(&bare_.stream, cudaStreamNonBlocking, urgent ? high : low));
    } else {
      CUdevResourceDesc description = nullptr;
      SMLEASE_CU(cuDevResourceGenerateDesc, &description, groups.data(), groups.size());
      SMLEASE_CU(cuGreenCtxCreate, &green_, description, gpu.ordinal(), CU_GREEN_CTX_DEFAULT_STREAM);
      SMLEASE_CU(cuGreenCtxStreamCreate, &bare_.stream, green_, CU_STREAM_NON_BLOCKING, urgent ? high : low);
    }
    check(cublasCreate(&bare_.cublas));
    check(cublasSetStream(bare_.cublas, bare_.stream));
    check(cublasSetSmCountTarget(bare_.cublas, sm_target));
    for (auto& event : events_) event = sl::make_event();
  }
  OnStream(const OnStream&) = delete;
  OnStream& operator=(const OnStream&) = delete;
  ~OnStream() override {
    cublasDestroy(bare_.cublas);
    cudaStreamDestroy(bare_.stream);
    if (green_ != nullptr) SMLEASE_CU_ENTRY(cuGreenCtxDestroy)(green_);
  }

  void submit(const Job& job) override {
    job.bare(bare_);
    check(cudaEventRecord(events_[submitted_++ % events_.size()].get(), bare_.stream));
  }

  void wait(std::size_t left) override {
    if (submitted_ > left) check(cudaEventSynchronize(events_[(submitted_ - 1 - left) % events_.size()].get()));
  }

  [[nodiscard]] std::size_t depth() const override { return events_.size(); }

 private:
  BareStream bare_;
  CUgreenCtx green_ = nullptr;
  std::array<sl::GpuEvent, 2> events_;
  std::size_t submitted_ = 0;
};

std::vector<CUdevResource> split(const sl::Gpu& gpu, unsigned flags) {
  CUdevResource device{};
  CUdevResource rest{};
  SMLEASE_CU(cuDeviceGetDevResource, gpu.ordinal(), &device, CU_DEV_RESOURCE_TYPE_SM);
  auto count = static_cast<unsigned>(gpu.sm_count());
  std::vector<CUdevResource> groups(count);
  SMLEASE_CU(cuDevSmResourceSplitByCount, groups.data(), &count, &device, &rest, flags, 1);
  groups.resize(count);
  if (rest.sm.smCount > 0) groups.push_back(rest);
  return groups;
}

int sms_in(std::span<const CUdevResource> groups) {
  unsigned sms = 0;
  for (const CUdevResource& group : groups) sms += group.sm.smCount;
  return static_cast<int>(sms);
}

}  // namespace

std::unique_ptr<Place> in_context(const sl::Runtime& runtime, sl::Context context) {
  return std::make_unique<InContext>(runtime, std::move(context));
}

std::vector<Sharing> baselines(const sl::Gpu& gpu) {
  const auto place = [&](std::span<CUdevResource> groups, bool urgent, int sm_target = 0) {
    return std::make_shared<OnStream>(gpu, groups, urgent, sm_target);
  };
  const auto everywhere = place({}, true);
  std::vector<Sharing> list{{"stream priority", everywhere, place({}, false), gpu.sm_count()}};
  const auto add = [&](std::span<CUdevResource> groups, std::size_t for_batch, bool whole_groups) {
    if (for_batch >= groups.size()) return;
    const auto service = groups.first(groups.size() - for_batch);
    const auto batch = groups.last(for_batch);
    const auto batch_place = place(batch, false, whole_groups && for_batch > 1 ? sms_in(batch) : 0);
    const char* const kind = whole_groups ? "green" : "2-SM green";
    list.push_back({fmt::format("{} {}/{}", kind, sms_in(service), sms_in(batch)),
                    place(service, true, whole_groups ? sms_in(service) : 0), batch_place, sms_in(batch)});
    list.push_back({fmt::format("overlapping {} {}/{}", kind, gpu.sm_count(), sms_in(batch)), everywhere, batch_place,
                    sms_in(batch)});
  };
  std::vector<CUdevResource> groups = split(gpu, 0);
  for (const std::size_t for_batch : {1, 2, 3, 6}) add(groups, for_batch, true);
  groups = split(gpu, CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING);
  for (const std::size_t for_batch : {1, 2, 4, 6, 8}) add(groups, for_batch, false);
  std::ranges::stable_sort(list, std::greater(), &Sharing::batch_sms);
  return list;
}

}  // namespace lending

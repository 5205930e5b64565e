#include <smlease/drivers/cuda/gpu_queue.hpp>

#include <smlease/common/error.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace smlease::detail {
namespace {

GpuLease* lease_on(const Gpu& gpu, SmLease* lease) {
  auto* own = dynamic_cast<GpuLease*>(lease);
  if (lease != nullptr && (own == nullptr || &own->gpu() != &gpu)) {
    throw UsageError("a queue's lease must come from the same device");
  }
  return own;
}

}  // namespace

GpuQueue::GpuQueue(CudaDevice& device, const QueueOptions& options)
    : device_(&device),
      context_(device.gpu().context()),
      urgent_(options.urgent),
      scratch_(device),
      timeline_(lease_on(device.gpu(), options.lease), options, device.pinned_memory(),
                [this] { return stream_on(device_->gpu().sms()).owner.get(); }) {}

GpuQueue::~GpuQueue() {
  const ContextScope scope(context_);
  timeline_.close();
  for (const auto& action : end_actions_) action();
  for (const auto& [library, handle] : handles_) device_->handles().put_back(*library, handle);
  device_->release(cublas_workspace_, kCublasWorkspaceBytes);
}

void GpuQueue::copy(const Copy& copy) {
  const ContextScope scope(context_);
  timeline_.copy(copy);
  if (task_.holds_stream) timeline_.settle();
}

Mark GpuQueue::mark() {
  const ContextScope scope(context_);
  if (task_.holds_stream) timeline_.count_stream_work();
  return timeline_.mark();
}

Mark GpuQueue::position() {
  if (task_.holds_stream) timeline_.count_stream_work();
  return timeline_.position();
}

Mark GpuQueue::reached() {
  if (timeline_.idle()) return timeline_.mark();
  const ContextScope scope(context_);
  return timeline_.reached();
}

// Once a task holds the stream, all work is there, and asking the stream needs no round trip to the device.
bool GpuQueue::drained() {
  if (!task_.holds_stream) return Queue::drained();
  const ContextScope scope(context_);
  return is_idle(task_.stream->owner.get());
}

void GpuQueue::begin_task(const SmSet& library_sms) {
  if (task_.holds_stream) timeline_.count_stream_work();
  task_ = {};
  if (library_sms != library_sms_) library_sms_ = library_sms;
  scratch_.begin_task();
  binding_.bind(context_);
}

void GpuQueue::launch(const KernelCall& call) {
  const ContextScope scope(context_);
  if (!call.kernel().marked) {
    device_->gpu().launch(call, library_stream());
    timeline_.count_stream_work();
    return;
  }
  if (task_.holds_stream) timeline_.count_stream_work();
  timeline_.launch_marked(call);
  if (task_.holds_stream) timeline_.settle();
}

cudaStream_t GpuQueue::stream() {
  const ContextScope scope(context_);
  CUstream stream = library_stream();
  task_.holds_stream = true;
  return stream;
}

void GpuQueue::follow(cudaStream_t producer) {
  const ContextScope scope(context_);
  cudaStream_t own = stream();
  if (!is_idle(producer)) events_.order(producer, own);
}

cublasHandle_t GpuQueue::cublas() {
  if (task_.cublas != nullptr) return task_.cublas;
  auto* cublas = static_cast<cublasHandle_t>(handle(kCublas));
  if (cublas_workspace_ == nullptr) cublas_workspace_ = device_->allocate(kCublasWorkspaceBytes);
  if (cublas_workspace_ == nullptr) {
    throw ResourceError(
        fmt::format("{} has no room for cuBLAS's workspace of {} bytes", device_->info().name, kCublasWorkspaceBytes));
  }
  configure_cublas(cublas, cublas_workspace_, task_.stream->cublas_sm_target);
  return task_.cublas = cublas;
}

void* GpuQueue::handle(const CudaLibrary& library) {
  cudaStream_t target = stream();
  try {
    auto found = handles_.find(&library);
    if (found == handles_.end()) found = handles_.emplace(&library, device_->handles().take(library)).first;
    library.set_stream(found->second, target);
    return found->second;
  } catch (const std::exception&) {
    static_cast<void>(is_idle(target));  // Throws the cause if that is a fault, which libraries do not name.
    throw;
  }
}

const GpuQueue::Stream& GpuQueue::stream_on(const SmSet& sms) {
  const auto found = std::ranges::find(streams_, sms, &Stream::sms);
  if (found != streams_.end()) return *found;
  const Gpu& gpu = device_->gpu();
  return streams_.emplace_back(
      Stream{.sms = sms, .owner = gpu.make_stream(sms, urgent_), .cublas_sm_target = gpu.cublas_sm_target(sms)});
}

CUstream GpuQueue::library_stream() {
  if (library_sms_.empty()) {
    throw ResourceError(
        fmt::format("kernels that are not marked need whole groups of SMs, and this lease holds none; on {}, leases of "
                    "these sizes do: {}",
                    device_->info().name, fmt::join(device_->gpu().library_sizes(), ", ")));
  }
  const Stream& stream = task_.stream != nullptr ? *task_.stream : stream_on(library_sms_);
  timeline_.use_stream(stream.owner.get());
  task_.stream = &stream;
  return stream.owner.get();
}

}  // namespace smlease::detail

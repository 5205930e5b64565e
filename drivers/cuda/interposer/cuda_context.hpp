#pragma once

#include <smlease/drivers/cuda/interposer/activity.hpp>
#include <smlease/drivers/cuda/interposer/kernel_times.hpp>
#include <smlease/drivers/cuda/interposer/process_lease.hpp>
#include <smlease/drivers/cuda/interposer/stream.hpp>

#include <atomic>
#include <memory>
#include <mutex>

namespace smlease::interposer {

/// What the interposer keeps for one CUDA context. Thread-safe.
///
/// At first calls go straight to the driver. From the first time that one has to be placed or throttled, all are
/// *routed* through the context's `Stream`s.
class CudaContext {
 public:
  /// Made on first use.
  [[nodiscard]] static CudaContext& of(CUcontext handle);

  /// For a context that is about to be destroyed, and is used by no other thread.
  static void forget(CUcontext handle);

  /// Whether any context routes.
  [[nodiscard]] static bool any_routes() { return any_routes_.load(); }

  explicit CudaContext(CUcontext handle);

  [[nodiscard]] CUcontext handle() const { return handle_; }

  /// Green contexts belong to the primary one, so the work of any other cannot move.
  [[nodiscard]] bool is_primary() const { return primary_ != nullptr; }

  /// Null outside `smlease exec`.
  [[nodiscard]] ProcessLease* lease() const { return lease_.get(); }

  /// Within an `Activity::Call`: whether it must not go straight to the driver.
  [[nodiscard]] bool wants_routing() const { return wants_routing_ || (lease_ && !lease_->is_unrestricted()); }

  /// Outside any `Activity::Call`. The first time, it waits for the calls that are going straight to the driver.
  void start_routing();

  Activity activity;
  ImplicitOrder implicit_order;
  KernelTimes times;

 private:
  static inline std::atomic<bool> any_routes_ = false;

  CUcontext handle_;
  std::shared_ptr<CUctx_st> primary_;  // Retained, so that only a reset can end it.
  std::unique_ptr<ProcessLease> lease_;
  std::atomic<bool> wants_routing_ = false;
  std::once_flag routing_;
};

/// The device's primary context, retained. Null if it has not been started.
[[nodiscard]] std::shared_ptr<CUctx_st> active_primary_context(CUdevice device);

}  // namespace smlease::interposer

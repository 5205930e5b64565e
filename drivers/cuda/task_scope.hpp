#pragma once

#include <smlease/drivers/device.hpp>
#include <smlease/partition/cuda/gpu.hpp>
#include <smlease/partition/interposer.hpp>

#include <functional>

namespace smlease::detail {

/// Has the interposer hold all that one queue's task launches, on whatever stream, to the task's SMs. Without the
/// interposer it does nothing. For one thread at a time, with the GPU's context current.
class TaskScope final : Placer {
 public:
  TaskScope(const Gpu& gpu, std::function<void()> while_waiting)
      : gpu_(gpu), while_waiting_(std::move(while_waiting)) {}
  TaskScope(const TaskScope&) = delete;
  TaskScope& operator=(const TaskScope&) = delete;
  virtual ~TaskScope();

  /// Before `open`. It lasts until `close`.
  void gate(const std::function<const GatedSms&()>& current) { gated_sms_ = current; }
  [[nodiscard]] bool is_gated() const { return gated_sms_ != nullptr; }

  /// `stream` is on `sms`. Does nothing if it is open already.
  void open(CUstream_st* stream, const SmSet& sms);

  [[nodiscard]] bool is_open() const { return scope_ != nullptr; }

  /// The queue's lasting stream, as a part of the open scope. Null without the interposer.
  [[nodiscard]] CUstream_st* lasting_stream();

  void gather() noexcept;
  void close() noexcept;

 private:
  [[nodiscard]] LaunchPlacement place() noexcept override;
  [[nodiscard]] bool keep_waiting() noexcept override;
  void move_to(const SmSet& sms);

  Interposer* const interposer_ = Interposer::active();
  const Gpu& gpu_;
  const std::function<void()> while_waiting_;
  std::function<const GatedSms&()> gated_sms_;
  LaunchScope* scope_ = nullptr;
  CUstream_st* lasting_ = nullptr;
  bool has_adopted_ = false;

  // The latest placement, and the SMs that it is for.
  LaunchPlacement placement_{.throttle = Throttle::pacing};
  SmSet sms_;
  SmSet own_sms_;
};

}  // namespace smlease::detail

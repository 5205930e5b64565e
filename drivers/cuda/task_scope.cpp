#include <smlease/drivers/cuda/task_scope.hpp>

#include <smlease/common/error.hpp>
#include <smlease/common/threading/spin.hpp>

#include <utility>

namespace smlease::detail {

TaskScope::~TaskScope() {
  close();
  if (lasting_ != nullptr) interposer_->put_back(lasting_);
}

void TaskScope::open(CUstream_st* stream, const SmSet& sms) {
  if (interposer_ == nullptr || scope_ != nullptr) return;
  move_to(sms);
  scope_ = interposer_->open_scope(*this, stream);
}

CUstream_st* TaskScope::lasting_stream() {
  if (scope_ == nullptr) return nullptr;
  if (lasting_ == nullptr) lasting_ = interposer_->take_lasting_stream();
  if (lasting_ != nullptr && !std::exchange(has_adopted_, true)) scope_->adopt(lasting_);
  return lasting_;
}

void TaskScope::gather() noexcept {
  if (scope_ != nullptr) scope_->gather();
}

void TaskScope::close() noexcept {
  if (scope_ != nullptr) std::exchange(scope_, nullptr)->close();
  has_adopted_ = false;
  gated_sms_ = nullptr;
}

void TaskScope::move_to(const SmSet& sms) {
  if (sms == sms_) return;
  placement_.partition = gpu_.green_context(sms);
  sms_ = sms;
}

LaunchPlacement TaskScope::place() noexcept {
  if (!is_gated()) return {.partition = placement_.partition};
  const GatedSms& now = gated_sms_();
  placement_.must_wait = now.usable.empty();
  if (!placement_.must_wait) move_to(now.usable);
  if (now.own != own_sms_) placement_.own = now.own.empty() ? std::nullopt : std::optional(gpu_.green_context(now.own));
  own_sms_ = now.own;
  placement_.tolerance = to_seconds(now.tolerance);
  return placement_;
}

bool TaskScope::keep_waiting() noexcept try {
  if (while_waiting_) while_waiting_();
  return true;
} catch (const Error&) {
  return false;  // A library's launch cannot be cancelled.
}

}  // namespace smlease::detail

#include <smlease/contexts/cores/thread_state.hpp>

#include <smlease/drivers/cpu/affinity.hpp>

#include <utility>

namespace smlease::detail {
namespace {

// Restoring takes about half a microsecond.
constexpr std::chrono::microseconds kRestorePeriod{200};

// Even reading the clock would slow the shortest tasks down, so those share one reading.
constexpr std::chrono::microseconds kShortTasks{50};
constexpr int kShortTasksPerCheck = 16;

}  // namespace

sigset_t ThreadDefaults::own_blocked_signals() {
  sigset_t blocked{};
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  return blocked;
}

void ThreadState::confine(const CpuSet& cpus) noexcept try {
  if (cpus == cpus_) return;
  cpus_ = cpus;
  affinity_ = {};
  if (libraries_ != nullptr) end_openmp_threads();
  libraries_ = nullptr;
  restore();
} catch (const Error&) {
  pause();  // The next task tries again, and gets the error.
}

void ThreadState::release() noexcept {
  cpus_ = {};
  for (const OpenMpLibrary& library : libraries().openmp) library.set_thread_count(1);
}

void ThreadState::pause() noexcept {
  serial_blas_.reset();
  tasks_until_check_ = 0;
  restore_due_ = {};
}

void ThreadState::check(const void* context) {
  const auto now = Clock::now();
  const bool is_other_context = std::exchange(context_, context) != context;
  if (is_other_context || now >= restore_due_) {
    tasks_until_check_ = 0;
    restore_due_ = {};
    restore();
    if (is_other_context) end_openmp_threads();
    defaults_.floating_point.restore();
    pthread_sigmask(SIG_SETMASK, &defaults_.blocked_signals, nullptr);
    restore_due_ = now + kRestorePeriod;
  }
  tasks_until_check_ = now - std::exchange(checked_, now) < kShortTasks ? kShortTasksPerCheck : 1;
}

void ThreadState::restore() {
  if (const auto& libraries = ParallelLibraries::current(); &libraries != libraries_) adopt(libraries);
  if (affinity_.empty() || thread_affinity() != affinity_) pin();
  for (const OpenMpLibrary& library : libraries_->openmp) {
    if (!library.is_in_region()) library.set_thread_count(cpus_.size());
  }
  if (!libraries_->has_openblas || has_all_cores_) return serial_blas_.reset();
  serial_blas_ ? serial_blas_->renew() : void(serial_blas_.emplace(pin_));
}

void ThreadState::adopt(const ParallelLibraries& libraries) {
  libraries_ = &libraries;
  has_all_cores_ = false;
  if (libraries.move_threads() || (libraries.has_openblas && cpus_.size() > 1)) {
    affinity_ = {};
    pin_({});
    has_all_cores_ = thread_affinity() == cpus_;
  }
  if (libraries.move_threads()) libraries.stop_moving_threads();
  if (libraries.initialize_pytorch_thread != nullptr) libraries.initialize_pytorch_thread();
}

void ThreadState::pin() {
  pin_(cpus_);
  affinity_ = thread_affinity();
}

// They have the cores, and the modes, of the task that started them.
void ThreadState::end_openmp_threads() const {
  for (const OpenMpLibrary& library : libraries_->openmp) library.end_idle_threads();
}

}  // namespace smlease::detail

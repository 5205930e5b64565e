#include <smlease/contexts/policies/policy.hpp>

#include <smlease/contexts/policies/task_owner.hpp>

namespace smlease {

const std::string& ReadyTask::codelet() const { return record_->codelet->name; }
int ReadyTask::priority() const { return record_->priority; }
bool ReadyTask::runs_on(const Worker& worker) const { return record_->runs_on(worker); }
std::size_t ReadyTask::bytes() const { return record_->bytes(); }

std::size_t ReadyTask::bytes_to_fetch(const Worker& worker) const {
  std::size_t sum = 0;
  for (const Access& access : record_->accesses()) {
    if (reads(access.mode) && !access.data->resident(worker.memory)) sum += access.data->bytes();
  }
  return sum;
}

std::optional<double> ReadyTask::expected_seconds(const Worker& worker) const {
  return detail::TaskOwner::of(*record_).expected_seconds(*record_, worker);
}

double ReadyTask::transfer_seconds(const Worker& worker) const { return detail::copy_seconds(bytes_to_fetch(worker)); }

}  // namespace smlease

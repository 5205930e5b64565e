#include <smlease/contexts/tasks/task_record.hpp>

#include <smlease/common/threading/thread_role.hpp>

#include <cstring>

namespace smlease::detail {

[[gnu::noinline]] std::byte* TaskRecord::spill(const Submission& submission) {
  const std::size_t alignment = submission.codelet->values.alignment;
  const std::size_t access_bytes = submission.accesses.size_bytes();
  access_count_ = kSpilled;
  TaskExtras& more = need_extras();
  std::size_t room = submission.value_bytes + alignment;
  more.spilled.resize(access_bytes + room);
  more.access_count = submission.accesses.size();
  more.values = more.spilled.data() + access_bytes;
  std::align(alignment, submission.value_bytes, more.values, room);
  return more.spilled.data();
}

void TaskRecord::store(const Submission& submission) {
  const ValueType& type = submission.codelet->values;
  const bool fits =
      submission.accesses.size_bytes() + submission.value_bytes <= storage_.size() && type.alignment <= sizeof(Access);
  access_count_ = static_cast<std::uint8_t>(submission.accesses.size());
  std::byte* memory = fits ? storage_.data() : spill(submission);
  for (const Access& access : submission.accesses) {
    std::construct_at(reinterpret_cast<Access*>(memory), access);
    memory += sizeof(Access);
  }
  if (type.move != nullptr) {
    type.move(values(), submission.values);
  } else if (submission.value_bytes > 0) {
    std::memcpy(values(), submission.values, submission.value_bytes);
  }
}

void TaskRecord::clear_owned() noexcept {
  // The values may hold the last copy of a handle or a context that this very task belongs to.
  without_waiting([this] {
    if (const auto destroy = codelet->values.destroy) destroy(values());
    if (extras && (extras->codelet || access_count_ == kSpilled)) if_in_use(ref(), [this] { codelet = nullptr; });
    extras.reset();
  });
}

std::size_t TaskRecord::bytes() const {
  std::size_t sum = 0;
  for (const Access& access : accesses()) sum += access.data->bytes();
  return sum;
}

}  // namespace smlease::detail

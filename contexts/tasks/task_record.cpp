#include <smlease/contexts/tasks/task_record.hpp>

#include <smlease/common/threading/thread_role.hpp>

#include <cstring>

namespace smlease::detail {

void TaskRecord::store(const Submission& submission) {
  const ValueType& type = submission.codelet->values;
  const std::size_t access_bytes = submission.accesses.size_bytes();
  std::byte* memory = storage_.data();
  if (access_bytes + submission.value_bytes <= storage_.size() && type.alignment <= sizeof(Access)) {
    access_count_ = static_cast<std::uint8_t>(submission.accesses.size());
  } else {
    access_count_ = kSpilled;
    TaskExtras& more = need_extras();
    std::size_t room = submission.value_bytes + type.alignment;
    more.spilled.resize(access_bytes + room);
    more.access_count = submission.accesses.size();
    memory = more.spilled.data();
    more.values = memory + access_bytes;
    std::align(type.alignment, submission.value_bytes, more.values, room);
  }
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

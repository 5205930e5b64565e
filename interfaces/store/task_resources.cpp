#include <smlease/interfaces/store/task_resources.hpp>

#include <smlease/interfaces/store/store.hpp>

#include <algorithm>

namespace smlease::detail {
namespace {

bool takes_private_copy(const Access& access) { return access.mode == Mode::scratch || access.mode == Mode::reduce; }

// A task that commutes or reduces has its handle or private copy to itself by now, like one that reads and writes.
bool needs_no_step(const Access& access, MemoryId memory) {
  return memory == MemoryId::host && reads(access.mode) &&
         access.data->ready_on_host(std::min(access.mode, Mode::read_write));
}

}  // namespace

Progress TaskResources::advance(Node& task, std::span<Access> accesses, MemoryId memory, bool ahead) {
  if (accesses.empty()) return Progress::ready;
  Store& store = accesses.front().data->store();
  if (!begun_) {
    if (std::ranges::count(accesses, Mode::commute, &Access::mode) > 0) {
      contends_ = true;
      if (!store.exclusions().take({&task, accesses}, !ahead)) return ahead ? Progress::no_room : Progress::set_aside;
    }
    begun_ = true;
    memory_ = static_cast<std::uint8_t>(memory);
    for (Access& access : accesses) {
      if (memory != MemoryId::host) access.data->prefetch(memory);
      if (takes_private_copy(access)) access.data = &access.data->sharing().private_copies(access.mode).lend(memory);
    }
  }

  if (memory != MemoryId::host && !reserved_) {
    const Room room = store.memory(memory).reserve(accesses, ahead ? Need::wanted : Need::pressing);
    if (room == Room::never) return Progress::too_large;
    if (room != Room::taken) return room == Room::coming ? Progress::copying : Progress::no_room;
    reserved_ = true;
  }

  bool ready = true;
  for (const Access& access : accesses)
    ready &= needs_no_step(access, memory) || access.data->prepare(memory, access.mode);
  return ready ? Progress::ready : Progress::copying;
}

void TaskResources::begin_writing(std::span<const Access> accesses, MemoryId memory) {
  writing_ = true;
  for (const Access& access : accesses) {
    if (writes(access.mode) && !needs_no_step(access, memory)) access.data->begin_writing(memory, access.mode);
  }
}

void TaskResources::fail(std::span<const Access> accesses, const Outcome& failure) const {
  for (const auto& [data, mode] : accesses) {
    if (mode == Mode::reduce && !writing_) {
      (data->original() != nullptr ? data->original() : data)->sharing().partial_results.add_failure(failure);
    } else if (writes(mode)) {
      data->mark_failed(failure, writing_ && !reads(mode) ? Data::Damage::overwritten : Data::Damage::kept);
    }
  }
}

Node* TaskResources::release(Node& task, std::span<Access> accesses) noexcept {
  const TaskResources held = std::exchange(*this, {});
  const auto memory = static_cast<MemoryId>(held.memory_);
  Store& store = accesses.front().data->store();
  if (held.reserved_) {
    store.memory(memory).unreserve(accesses);
  } else if (memory != MemoryId::host) {
    store.memory(memory).withdraw(accesses);
  }
  for (Access& access : accesses) {
    if (!takes_private_copy(access) || access.data->original() == nullptr) continue;
    Data& copy = *std::exchange(access.data, access.data->original());
    access.data->sharing().private_copies(access.mode).take_back(copy, memory);
  }
  return held.contends_ ? store.exclusions().give_up({&task, accesses}) : nullptr;
}

}  // namespace smlease::detail

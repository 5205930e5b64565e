#include <smlease/interfaces/store/switching.hpp>

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace smlease::detail {
namespace {

/// Handles that have yet to complete something.
class Pending {
 public:
  Pending() = default;
  explicit Pending(std::span<const Access> accesses) : left_(accesses.begin(), accesses.end()) {}

  template <class Attempt>
  [[nodiscard]] bool all(Attempt attempt) {
    std::erase_if(left_, [&](const Access& access) { return attempt(*access.data); });
    return left_.empty();
  }

 private:
  std::vector<Access> left_;
};

std::vector<Access> parts_of(const HandleSplit& split) {
  std::vector<Access> accesses;
  accesses.reserve(split.parts.size());
  for (const auto& part : split.parts) accesses.push_back({part.get()});
  return accesses;
}

std::vector<Access> parts_with_contents(const HandleSplit& split) {
  std::vector<Access> accesses = parts_of(split);
  std::erase_if(accesses, [](const Access& access) { return access.data->invalid_regions().total(); });
  return accesses;
}

/// The memory in which a switch takes place: a device if that has free room for all it needs, or else the host.
class SwitchMemory {
 public:
  SwitchMemory(Store& store, MemoryId preferred, std::vector<Access> needed)
      : room_(store, preferred, std::move(needed), Need::spare), memory_(room_ ? preferred : MemoryId::host) {}

  [[nodiscard]] MemoryId memory() const { return memory_; }

 private:
  Reservation room_;
  MemoryId memory_;
};

class HandOver {
 public:
  explicit HandOver(const HandleSplit& split)
      : whole_(split.whole),
        place_(whole_.store(), device_of(whole_), parts_with_contents(split)),
        parts_(parts_of(split)) {}

  bool advance() {
    return parts_.all([this](Data& part) { return part.stop_being_backed(place_.memory()); }) && whole_.clear();
  }

 private:
  static MemoryId device_of(Data& whole) {
    for (std::size_t i = 1; i < whole.store().memory_count(); ++i) {
      if (whole.is_valid_in(static_cast<MemoryId>(i))) return static_cast<MemoryId>(i);
    }
    return MemoryId::host;
  }

  Data& whole_;
  SwitchMemory place_;
  Pending parts_;
};

class Gathering {
 public:
  Gathering(const HandleSplit& split, std::span<const Access> below)
      : split_(split),
        filled_(parts_with_contents(split)),
        place_(split.whole.store(), has_readers(below) ? MemoryId::host : fullest_memory(), with_whole(filled_)),
        to_bring_(filled_),
        to_forget_(below) {}

  bool advance() {
    const MemoryId memory = place_.memory();
    if (!copies_) {
      if (!to_bring_.all([&](Data& part) { return part.bring(memory); })) return false;
      if (!split_.whole.prepare(memory, Mode::write)) return false;
      copies_ = send(memory);
    }
    const Transfer::State state = copies_->poll();
    if (state == Transfer::State::failed) copies_.reset();  // Sending them again gives the device's error.
    if (state == Transfer::State::failed || state == Transfer::State::under_way) return false;
    if (!std::exchange(joined_, true)) {
      split_.whole.set_gathered(memory, invalid_regions());
      for (const auto& part : split_.parts) part->back_by_whole();
    }
    return to_forget_.all([](Data& part) { return part.forget_shared_memory(); });
  }

 private:
  static bool has_readers(std::span<const Access> below) { return !below.empty() && !writes(below.front().mode); }

  [[nodiscard]] MemoryId fullest_memory() const {
    std::vector<std::size_t> bytes(split_.whole.store().memory_capacity());
    for (const Access& part : filled_) {
      if (part.data->invalid_regions().everywhere()) continue;  // Its device may be what has failed.
      for (std::size_t i = 0; i < bytes.size(); ++i) {
        if (part.data->is_valid_in(static_cast<MemoryId>(i))) bytes[i] += part.data->bytes();
      }
    }
    return static_cast<MemoryId>(std::ranges::max_element(bytes) - bytes.begin());
  }

  [[nodiscard]] std::vector<Access> with_whole(std::vector<Access> accesses) const {
    accesses.push_back({&split_.whole});
    return accesses;
  }

  [[nodiscard]] Transfer send(MemoryId memory) const {
    std::vector<Copy> copies;
    for (const Access& part : filled_) part.data->add_copies_to_whole(copies, memory);
    return copies.empty() ? Transfer() : split_.whole.store().send(memory, copies);
  }

  [[nodiscard]] InvalidRegions invalid_regions() const {
    const bool total = std::ranges::all_of(
        filled_, [](const Access& part) { return part.data->bytes() == 0 || part.data->invalid_regions().total(); });
    InvalidRegions invalid;
    for (const auto& part : split_.parts) invalid.add(part->invalid_regions(), total);
    return invalid;
  }

  const HandleSplit& split_;
  const std::vector<Access> filled_;
  SwitchMemory place_;
  Pending to_bring_;
  Pending to_forget_;
  std::optional<Transfer> copies_;
  bool joined_ = false;
};

// Halving the parts and the regions together keeps each part from looking at every region.
void inherit(std::span<const std::unique_ptr<Data>> parts, const InvalidRegions& invalid) {
  if (invalid.count() <= 2 || parts.size() <= 2) {
    for (const auto& part : parts) part->inherit(invalid);
    return;
  }
  for (const auto half : {parts.first(parts.size() / 2), parts.subspan(parts.size() / 2)}) {
    Box bounds = half.front()->box();
    for (const auto& part : half) enlarge(bounds, part->box());
    inherit(half, invalid.within(bounds));
  }
}

// The job is made when the step's turn has come, since it looks at where the contents are then.
template <class Job, class... Arguments>
Step step_of(const HandleSplit& split, Arguments... arguments) {
  return [&split, arguments..., job = std::shared_ptr<Job>()]() mutable {
    if (!job) job = std::make_shared<Job>(split, arguments...);
    return job->advance();
  };
}

}  // namespace

Step share_with_parts(const HandleSplit& split) {
  return [&split] {
    inherit(split.parts, split.whole.invalid_regions());
    return true;
  };
}

Step hand_to_parts(const HandleSplit& split) { return step_of<HandOver>(split); }

Step gather_from_parts(const HandleSplit& split, std::span<const Access> below) {
  return step_of<Gathering>(split, std::vector(below.begin(), below.end()));
}

Step clear_parts(const HandleSplit& split) {
  return [parts = Pending(parts_of(split))]() mutable { return parts.all([](Data& part) { return part.clear(); }); };
}

}  // namespace smlease::detail

#include <smlease/partition/cuda/host/lease_state.hpp>

#include <algorithm>
#include <cstddef>

namespace smlease::detail {
namespace {

constexpr U32 kNotArrived = ~0U;
constexpr std::chrono::microseconds kCountPause{20};

bool has(const LeaseMask& mask, int id) { return (mask[id / kSmsPerWord] >> id % kSmsPerWord & 1) != 0; }

U32 load(U32& shared_with_device) { return std::atomic_ref(shared_with_device).load(std::memory_order_acquire); }

}  // namespace

LeaseState::LeaseState(GpuState& gpu) : gpu_(gpu), memory_(gpu.controls.acquire(sizeof(LeaseControl))) {}

SmSet LeaseState::sms() const {
  const std::lock_guard lock(mutex_);
  return sms_;
}

LeaseSnapshot LeaseState::snapshot() const {
  const std::lock_guard lock(mutex_);
  const GreenPool::Partition cover = gpu_.green.smallest_around(sms_);
  return {{epoch_, grown_, sms_.size(), cover.number, cover.sms == sms_.size()}, cover.sms, mask_};
}

Epoch LeaseState::resize(const SmSet& sms) {
  LeaseMask mask{};
  for (const int sm : sms) {
    const int id = gpu_.hardware_ids[sm];
    mask[id / kSmsPerWord] |= 1U << id % kSmsPerWord;
  }
  const std::lock_guard lock(mutex_);
  if (mask == mask_) return epoch_;
  const Epoch epoch = epoch_ + 1;
  write_words(mask, epoch);
  note_revocations(mask, epoch);
  if (!sms_.contains(sms)) grown_ = epoch;
  sms_ = sms;
  mask_ = mask;
  epoch_ = epoch;
  return epoch;
}

void LeaseState::write_words(const LeaseMask& mask, Epoch epoch) const {
  std::array<CUstreamBatchMemOpParams, kLeaseWords> writes{};
  unsigned count = 0;
  for (std::size_t word = 0; word < mask.size(); ++word) {
    if (mask[word] == mask_[word]) continue;
    auto& write = writes[count++].writeValue;
    write.operation = CU_STREAM_MEM_OP_WRITE_VALUE_64;
    write.address = memory_->control + offsetof(LeaseControl, words) + word * sizeof(LeaseControl::Word);
    write.value64 = epoch << kSmsPerWord | mask[word];
  }
  const ContextScope scope(gpu_.context);
  SMLEASE_CU(cuStreamBatchMemOp, gpu_.control_stream.get(), count, writes.data(), 0);
}

void LeaseState::note_revocations(const LeaseMask& mask, Epoch epoch) {
  for (const int id : gpu_.hardware_ids) {
    if (has(mask, id)) {
      revoked_at_[id] = 0;
    } else if (has(mask_, id)) {
      revoked_at_[id] = epoch;
    }
  }
}

bool LeaseState::vacated(Epoch epoch) {
  const std::lock_guard lock(mutex_);
  // A lane that becomes active from now on sees the present lease.
  if (active_lanes_ == 0) revoked_at_.fill(0);
  receive_count();
  bool vacated = true;
  for (const int id : gpu_.hardware_ids) {
    Epoch& revoked = revoked_at_[id];
    if (revoked == 0 || revoked > epoch) continue;
    // The device's epochs have 32 bits. One counts only if it lies between the revocation and now.
    const U32 later = load(status().left_at[id]) - static_cast<U32>(revoked);
    if (later <= epoch_ - revoked) revoked = 0;
    vacated = vacated && revoked == 0;
  }
  if (vacated) return true;

  // No worker reports an SM that had none, or that the last one left for another reason.
  const Clock::time_point now = Clock::now();
  if (now < ask_at_) return false;
  ask_at_ = now + kCountPause;
  request_count(now);
  return false;
}

std::optional<int> LeaseState::workers_since(Clock::time_point asked) {
  const std::lock_guard lock(mutex_);
  receive_count();
  if (count_.arrived && count_.started >= asked) return count_.workers;
  request_count(Clock::now());
  return std::nullopt;
}

void LeaseState::request_count(Clock::time_point now) {
  const ContextScope scope(gpu_.context);
  if (!count_.arrived) {
    static_cast<void>(is_idle(gpu_.control_stream.get()));  // After a fault the copy never comes, and this throws.
    return;
  }
  auto& resident = status().resident;
  std::ranges::fill(resident, kNotArrived);
  SMLEASE_CU(cuMemcpyDtoHAsync, resident, memory_->control + offsetof(LeaseControl, resident), sizeof resident,
             gpu_.control_stream.get());
  count_ = {.started = now, .epoch = epoch_, .arrived = false};
}

void LeaseState::receive_count() {
  auto& resident = status().resident;
  if (count_.arrived || std::ranges::any_of(resident, [](U32& count) { return load(count) == kNotArrived; })) return;
  count_.arrived = true;
  for (const int id : gpu_.hardware_ids) {
    if (has(mask_, id)) count_.workers += static_cast<int>(resident[id]);
    if (resident[id] == 0 && revoked_at_[id] <= count_.epoch) revoked_at_[id] = 0;
  }
}

void LeaseState::count(AttemptOrder::Kind kind) {
  if (kind == AttemptOrder::Kind::replay) ++replays_;
  if (kind == AttemptOrder::Kind::helper) ++helpers_;
}

LeaseCounters LeaseState::counters() const {
  const auto drops = gpu_.read<Drops>(memory_->control + offsetof(LeaseControl, drops));
  return {.dropped_blocks = drops.blocks,
          .dropped_seconds = static_cast<double>(drops.cycles) / gpu_.cycles_per_second,
          .replays = replays_,
          .helpers = helpers_};
}

}  // namespace smlease::detail

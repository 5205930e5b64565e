#include <smlease/partition/form_choice.hpp>

#include <algorithm>

namespace smlease::detail {
namespace {

/// The hardware takes a third of a millisecond only to start or to skip this many blocks.
constexpr std::int64_t kHugeGrid = std::int64_t{1} << 19;
/// Skipping this many takes 20 microseconds, which is as long as workers need to give way.
constexpr std::int64_t kQuicklySkipped = std::int64_t{1} << 15;
/// Changing form leaves the device idle for some microseconds. A grid that fills the lease this many times gains more.
constexpr std::int64_t kWavesPerChange = 32;

bool suits_workers(const FormFacts& facts) {
  if (facts.preferred) return facts.preferred == KernelForm::workers;
  if (facts.checking) return true;  // Only workers show each block's start.
  // If all blocks must run at once, only the direct form is sure to start all or none.
  if (facts.blocks_wait && facts.blocks <= std::max(facts.direct_places, facts.worker_places)) {
    return facts.blocks > facts.direct_places;
  }
  // Workers give way within microseconds, whatever the size of the grid, and only where the lease has shrunk.
  if (facts.workers_have_more_sms || facts.resized_in_part) return true;
  if (facts.resized_under_launches && facts.blocks > kQuicklySkipped) return true;
  if (facts.blocks >= kWavesPerChange * facts.direct_places) {
    return facts.blocks >= kHugeGrid || (facts.has_short_blocks && !facts.in_step && !facts.is_brief);
  }
  // The direct form has the shorter way from one launch to the next.
  if (facts.in_small_series) return false;
  if (facts.running) return facts.running == KernelForm::workers;
  // Workers report their own end, which saves a small launch that is polled for a call into the driver. A launch
  // without a gate saves more.
  return !facts.is_brief && facts.polled && facts.blocks <= facts.worker_places;
}

}  // namespace

std::optional<KernelForm> choose_form(const FormFacts& facts) {
  const bool has_direct = facts.direct_places >= (facts.synchronises_grid ? facts.blocks : 1);
  if (facts.worker_places > 0 && (!has_direct || suits_workers(facts))) return KernelForm::workers;
  return has_direct ? std::optional(KernelForm::direct) : std::nullopt;
}

}  // namespace smlease::detail

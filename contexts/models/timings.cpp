#include <smlease/contexts/models/timings.hpp>

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace smlease::detail {

Timings::Key Timings::key_of(const Case& what) {
  // Sizes within a sixteenth of each other are one case, which bounds the table.
  const std::size_t step = std::max<std::size_t>(1, std::bit_floor(what.bytes) / 16);
  return {what.codelet.name_hash, what.memory, what.bytes / step * step};
}

void Timings::observe(const Case& what, int sms, double seconds) {
  constexpr std::size_t kFewest = 3;  // A first run pays for loading code and warming caches.
  const std::scoped_lock lock(mutex_);
  Samples& samples = cases_[key_of(what)][sms];
  samples.recent[samples.count++ % samples.recent.size()] = seconds;
  if (samples.count < kFewest) return;
  auto sorted = samples.recent;
  const auto count = static_cast<std::ptrdiff_t>(std::min(samples.count, sorted.size()));
  std::nth_element(sorted.begin(), sorted.begin() + (count - 1) / 2, sorted.begin() + count);
  samples.median = sorted[(count - 1) / 2];
}

std::optional<double> Timings::expect(const Case& what, int sms) const {
  const std::scoped_lock lock(mutex_);
  const auto found = cases_.find(key_of(what));
  if (found == cases_.end()) return std::nullopt;
  std::optional<double> seconds;
  int nearest = 0;
  for (const auto& [size, samples] : found->second) {
    if (!samples.median || (seconds && std::abs(size - sms) >= std::abs(nearest - sms))) continue;
    nearest = size;
    seconds = *samples.median * std::max(size, 1) / std::max(sms, 1);
  }
  return seconds;
}

}  // namespace smlease::detail

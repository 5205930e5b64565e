#include <smlease/contexts/change.hpp>

#include <smlease/common/threading/waiting.hpp>

namespace smlease {

void Change::wait() const { static_cast<void>(wait_for(std::chrono::duration<double>::max())); }

bool Change::wait_for(std::chrono::duration<double> timeout) const {
  if (done()) return true;
  detail::Pause pause;
  const bool in_effect = detail::poll_until(detail::deadline_after(timeout), in_effect_);
  pause.resume();
  return in_effect;
}

}  // namespace smlease

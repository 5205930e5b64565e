#include <smlease/interfaces/acquire.hpp>

#include <smlease/interfaces/store.hpp>

namespace smlease::detail {

Hold::Hold(Handle handle, Mode mode) : handle_(std::move(handle)) {
  Data& data = require(handle_.data().get());
  require_may_wait();
  const Access access{&data, mode};
  turn_ = &data.store().queue_up({&access, 1});
  data.store().await(*turn_);
  if (data.ready_on_host(mode)) return;
  try {
    poll_until(kNever, [&] { return data.prepare(MemoryId::host, mode); });
    if (writes(mode)) data.begin_writing(MemoryId::host);
  } catch (const Spoiled& spoiled) {
    release();
    spoiled.failure->rethrow();
  } catch (...) {
    release();
    throw;
  }
}

Operand Hold::operand() const { return handle_.data()->operand(MemoryId::host); }

void Hold::release() noexcept {
  if (turn_ != nullptr) handle_.data()->store().leave(*std::exchange(turn_, nullptr));
  handle_ = {};
}

}  // namespace smlease::detail

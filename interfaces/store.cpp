#include <smlease/interfaces/store.hpp>

#include <utility>

namespace smlease::detail {

Store::Store(const Hardware& hardware) {
  for (const auto& device : hardware.gpus) memories_.emplace_back(device);
  for (const auto& device : hardware.opencl) memories_.emplace_back(device);
}

Turn& Store::queue_up(std::span<const Access> accesses, std::function<void(Turn&)> then) {
  std::unique_lock lock(mutex_);
  Turn& turn = turns_.take(spare_turns_);
  turn.come = false;
  turn.then = std::move(then);
  const bool at_once = linker_.link(turn, accesses, {}, *this);
  lock.unlock();
  if (at_once) ready(turn);
  return turn;
}

void Store::ready(Node& node) {
  auto& turn = static_cast<Turn&>(node);
  if (turn.then) {
    errands_.post([&turn] { std::exchange(turn.then, nullptr)(turn); });
  } else {
    turn.come = true;
    turn_came_.notify();
  }
}

void Store::await(const Turn& turn) {
  turn_came_.wait_until(kNever, [&] { return turn.come.load(); });
}

void Store::leave(Turn& turn) {
  turn.finish([](Node& next) { next.sink().ready(next); });
  const std::scoped_lock lock(mutex_);
  turns_.give(spare_turns_, turn);
}

}  // namespace smlease::detail

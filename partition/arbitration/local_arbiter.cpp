#include <smlease/partition/arbitration/local_arbiter.hpp>

#include <utility>

namespace smlease::detail {

template <class Event>
void LocalArbiter::handle(Event event) {
  std::vector<std::shared_ptr<GrantListener>> busy_listeners;
  std::unique_lock lock(mutex_);
  event();
  arbiter_.take_changes([&](ClientId client, bool is_busy) {
    const std::shared_ptr<GrantListener>& listener = listeners_.at(client);
    listener->published_ = arbiter_.grant(client).version;
    if (is_busy) busy_listeners.push_back(listener);
  });
  in_effect_up_to_.store(arbiter_.in_effect_up_to(), std::memory_order_release);
  lock.unlock();
  for (const auto& listener : busy_listeners) listener->notify();
}

ClientId LocalArbiter::attach(ClientInfo info, std::shared_ptr<GrantListener> listener) {
  ClientId client{};
  handle([&] { listeners_.emplace(client = arbiter_.attach(std::move(info)), std::move(listener)); });
  return client;
}

void LocalArbiter::detach(ClientId client) {
  handle([&] {
    arbiter_.detach(client);
    listeners_.erase(client);
  });
}

GrantVersion LocalArbiter::adopt(Ledger& ledger, std::span<const HolderId> changed) {
  GrantVersion version{};
  handle([&] { version = arbiter_.adopt(ledger, changed); });
  return version;
}

void LocalArbiter::busy(ClientId client, Demand demand) {
  handle([&] { arbiter_.busy(client, demand); });
}

void LocalArbiter::idle(ClientId client, Demand demand) {
  handle([&] { arbiter_.idle(client, demand); });
}

void LocalArbiter::need_groups(ClientId client, std::vector<Units> groups) {
  handle([&] { arbiter_.need_groups(client, std::move(groups)); });
}

void LocalArbiter::vacated(ClientId client, GrantVersion version) {
  handle([&] { arbiter_.vacated(client, version); });
}

Grant LocalArbiter::grant(ClientId client) const {
  const std::scoped_lock lock(mutex_);
  return arbiter_.grant(client);
}

std::vector<Reclaim> LocalArbiter::reclaims(ClientId client) const {
  const std::scoped_lock lock(mutex_);
  return {arbiter_.reclaims(client).begin(), arbiter_.reclaims(client).end()};
}

std::vector<LeaseEvent> LocalArbiter::history() const {
  const std::scoped_lock lock(mutex_);
  return {arbiter_.history().begin(), arbiter_.history().end()};
}

}  // namespace smlease::detail

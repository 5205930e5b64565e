#pragma once

#include <smlease/partition/arbitration/arbiter.hpp>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#pragma GCC visibility push(default)

namespace smlease::detail {

/// Where a client learns of new grants.
class GrantListener {
 public:
  GrantListener() = default;
  GrantListener(const GrantListener&) = delete;
  GrantListener& operator=(const GrantListener&) = delete;
  virtual ~GrantListener() = default;

  /// The version of the latest grant.
  [[nodiscard]] GrantVersion published() const { return published_.load(); }

 private:
  friend class LocalArbiter;

  /// Called after `published` has changed while the client was busy, by the thread that caused it, with no lock held.
  /// It may come late, even after the client has detached.
  virtual void notify() noexcept = 0;

  std::atomic<GrantVersion> published_{};
};

/// An `Arbiter` that the threads of one process share: it adds a lock, and tells the clients of their grants.
class LocalArbiter {
 public:
  explicit LocalArbiter(Ledger ledger) : arbiter_(std::move(ledger)) {}

  /// Only `adopt` changes it, so whoever calls that may read it without a lock.
  [[nodiscard]] const Ledger& ledger() const { return arbiter_.ledger(); }

  [[nodiscard]] ClientId attach(ClientInfo info, std::shared_ptr<GrantListener> listener);
  void detach(ClientId client);
  GrantVersion adopt(Ledger& ledger, std::span<const HolderId> changed);
  void busy(ClientId client, Demand demand);
  void idle(ClientId client, Demand demand);
  void need_groups(ClientId client, std::vector<Units> groups);
  void vacated(ClientId client, GrantVersion version);

  [[nodiscard]] Grant grant(ClientId client) const;
  /// Takes no lock, so that polling it does not hold up the client that is waited for.
  [[nodiscard]] bool in_effect(GrantVersion version) const { return version <= in_effect_up_to_.load(); }
  [[nodiscard]] std::vector<Reclaim> reclaims(ClientId client) const;
  [[nodiscard]] std::vector<LeaseEvent> history() const;

 private:
  template <class Event>
  void handle(Event event);

  mutable std::mutex mutex_;
  Arbiter arbiter_;
  std::atomic<GrantVersion> in_effect_up_to_{};
  std::map<ClientId, std::shared_ptr<GrantListener>> listeners_;
};

}  // namespace smlease::detail

#pragma GCC visibility pop

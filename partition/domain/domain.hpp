#pragma once

#include <smlease/partition/domain/ledger_layout.hpp>
#include <smlease/partition/domain/lock_file.hpp>
#include <smlease/partition/domain/tenant.hpp>

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#pragma GCC visibility push(default)

namespace smlease::detail {

/// A slot of the ledger, which stays in use for as long as some process keeps this open.
struct SlotLock {
  int slot = 0;
  LockFile file;
};

/// The ledger that a user's processes share, in a mapped file. There is no daemon, and no lock that anyone waits for:
/// a process may be stopped or killed at any instruction. Any thread may use it. Failures throw `Error`.
class Domain {
 public:
  struct Membership {
    TenantId id;
    SlotLock lock;
  };

  struct Member {
    int slot = 0;
    StoredMember info{};
  };

  /// Changes `self` in view of the other tenants. It may be called again, each time with `self` as it was.
  using Choice = std::function<void(Tenant& self, std::span<const Tenant> others)>;

  /// What `SMLEASE_DOMAIN` names, or else "default". Empty if it says "none".
  [[nodiscard]] static std::optional<std::string> chosen_name();

  /// A ledger that is damaged or of another format is made anew if no process uses it, and refused otherwise.
  explicit Domain(const std::string& name);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] LedgerLayout& memory() const { return *memory_; }

  /// Changes whenever a tenant or member does, except by ending without a word.
  [[nodiscard]] std::uint64_t generation() const { return memory_->generation.load(); }

  [[nodiscard]] std::vector<Tenant> tenants() const;
  [[nodiscard]] std::vector<Member> members() const;

  /// Adds a tenant, and gives it an id. It must hold nothing yet.
  [[nodiscard]] Membership add(Tenant tenant) const;

  /// Keeps an existing tenant in the ledger. Empty if it has ended.
  [[nodiscard]] std::optional<Membership> share(TenantId id) const;

  /// Ends a tenant although a child process may still keep its slot open.
  void remove(TenantId id) const;

  [[nodiscard]] SlotLock add_member(const StoredMember& member) const;

  // A tenant has one writer at a time: the process that added it, or whoever has `lock_for_resize`.

  /// Empty if another process has it.
  [[nodiscard]] std::optional<LockFile> lock_for_resize(TenantId id) const;

  /// For a change that takes nothing from others. Returns the new generation.
  std::uint64_t publish(const Tenant& tenant) const;

  /// Publishes the tenant unless anything has changed since `generation`, which it advances. Otherwise the ledger may
  /// show the tenant all the same, and the caller must choose again.
  [[nodiscard]] bool try_publish(const Tenant& tenant, std::uint64_t& generation) const;

  /// Writes the tenant and leaves the generation, as when taking back a choice that has failed.
  void store(const Tenant& tenant) const;

  /// Publishes a choice that no other process has made at the same time. If `choose` throws, nothing changes.
  Tenant claim(const Tenant& tenant, const Choice& choose) const;

 private:
  struct Unmapper {
    void operator()(LedgerLayout* memory) const;
  };

  void map();
  [[nodiscard]] SlotLock take_slot(int first_byte, int slots, std::atomic<int>& used,
                                   const std::function<bool(int)>& is_free) const;
  template <class Value>
  [[nodiscard]] Value read(const Published<Value>& published) const;

  std::string name_;
  std::filesystem::path folder_;
  LockFile file_;
  std::unique_ptr<LedgerLayout, Unmapper> memory_;
};

}  // namespace smlease::detail

#pragma GCC visibility pop

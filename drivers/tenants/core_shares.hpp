// Programs are held to their cores by their affinity masks, and borrow cores at the kernel's lowest priority.
#pragma once

#include <smlease/drivers/tenants/process_tree.hpp>
#include <smlease/partition/domain/tenant.hpp>

#include <span>

#pragma GCC visibility push(default)

namespace smlease::detail {

struct CoreShare {
  CpuSet cpus{};
  bool has_loan = false;
  friend bool operator==(const CoreShare&, const CoreShare&) = default;
};

/// Its own cores, or else those that nobody holds, and for a borrower those of the lenders.
[[nodiscard]] CoreShare core_share(const Tenant& tenant, std::span<const Tenant> tenants);

void hold_this_thread(const CoreShare& share);

/// Moves a program that was on `from`. A thread that has chosen cores within the new ones keeps those.
void move_threads(const ProcessTree& program, const CpuSet& from, const CoreShare& to);

/// Moves the threads of every program whose share differs between two states of the ledger. One that is left with no
/// core stays where it is.
void move_programs(std::span<const Tenant> before, std::span<const Tenant> after);

}  // namespace smlease::detail

#pragma GCC visibility pop

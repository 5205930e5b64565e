#include <smlease/partition/arbitration/lending_policy.hpp>

#include <algorithm>
#include <limits>
#include <utility>

namespace smlease::detail {
namespace {

class LendingByPriority final : public LendingPolicy {
 public:
  void lend(std::span<Party> parties) const override {
    const auto asks = [](const Party& party) { return party.wants_loan && !party.lendable.empty(); };
    int priority = std::numeric_limits<int>::min();
    for (const Party& party : parties) {
      if (asks(party)) priority = std::max(priority, party.borrow_priority);
    }
    const auto is_served = [&](const Party& party) { return asks(party) && party.borrow_priority == priority; };

    Units offered;
    Units in_use;
    int served = 0;
    for (const Party& party : parties) {
      if (party.busy) in_use = std::move(in_use) | party.kept;
      if (!is_served(party)) continue;
      offered = std::move(offered) | party.lendable;
      ++served;
    }
    Units idle = std::move(offered) - in_use;
    for (Party& party : parties) {
      party.loan = {};
      if (!is_served(party)) continue;
      party.loan = served == 1 ? idle : (idle & party.lendable).lowest((idle.size() + served - 1) / served);
      idle = std::move(idle) - party.loan;
      --served;
    }
  }
};

}  // namespace

const LendingPolicy& lending_by_priority() {
  static const auto& policy = *new LendingByPriority;  // A static runtime may outlive any static object here.
  return policy;
}

}  // namespace smlease::detail

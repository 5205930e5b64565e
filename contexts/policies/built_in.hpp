#pragma once

#include <smlease/contexts/policies/guarded.hpp>

namespace smlease::detail {

struct PolicySetup {
  PolicyFactory factory;
  bool stealing = false;  ///< Plain CPU tasks bypass the policy, through the cores' own queues.
};

/// Throws `UsageError` for a name that is not known.
[[nodiscard]] PolicySetup resolve(const PolicyChoice& choice, OnPolicyError on_error);

}  // namespace smlease::detail

#pragma once

#include <smlease/contexts/policies/policy.hpp>

#include <exception>
#include <functional>

namespace smlease::detail {

using OnPolicyError = std::function<void(const std::exception_ptr&)>;

/// Makes the user's policies safe to call. If one cannot be made, throws, or hands out a task that it must not, the
/// error goes to `on_error`, and the tasks go to the workers in order of priority instead.
[[nodiscard]] PolicyFactory guarded(PolicyFactory factory, OnPolicyError on_error);

}  // namespace smlease::detail

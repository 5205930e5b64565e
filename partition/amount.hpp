#pragma once

#include <smlease/partition/index_set.hpp>

#include <utility>
#include <variant>

#pragma GCC visibility push(default)

namespace smlease {

/// As an amount: everything that can be had.
inline constexpr struct All {
} all;

/// How much of a resource is asked for: a count, exactly these, `all`, or by default what is held already.
template <class Set>
struct Amount {
  Amount() = default;
  Amount(int count) : value(count) {}
  Amount(Set members) : value(std::move(members)) {}
  Amount(All everything) : value(everything) {}

  [[nodiscard]] bool named() const { return !std::holds_alternative<std::monostate>(value); }

  std::variant<std::monostate, int, Set, All> value;
};

}  // namespace smlease

#pragma GCC visibility pop

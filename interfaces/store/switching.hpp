#pragma once

#include <smlease/interfaces/store/store.hpp>

#include <span>

// The steps that take a split from one state to another. Each uses the whole and all the parts.
namespace smlease::detail {

/// From closed to shared. Nothing is copied until a part is read.
[[nodiscard]] Step share_with_parts(const HandleSplit& split);

/// From shared to exclusive. If the whole is on a device that has room for the parts, they are cut out there.
[[nodiscard]] Step hand_to_parts(const HandleSplit& split);

/// From exclusive to shared, in the memory that has most of the contents. `below` is the accesses to the parts and
/// their open parts. If they only read, others may be reading on the host, so that is where it takes place.
[[nodiscard]] Step gather_from_parts(const HandleSplit& split, std::span<const Access> below);

/// To closed.
[[nodiscard]] Step clear_parts(const HandleSplit& split);

}  // namespace smlease::detail

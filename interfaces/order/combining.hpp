#pragma once

#include <smlease/interfaces/store.hpp>

#include <memory>

namespace smlease::detail {

/// The step that adds all the partial results of a run of reducing tasks to their handle.
[[nodiscard]] Step combine_all(Data& data);

/// The same for one stand-in.
[[nodiscard]] Step combine_one(std::unique_ptr<Data> partial);

}  // namespace smlease::detail

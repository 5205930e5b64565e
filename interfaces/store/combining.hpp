#pragma once

#include <smlease/interfaces/store/store.hpp>

#include <memory>

namespace smlease::detail {

/// The step that adds all the partial results of a run of reducing tasks to their handle.
[[nodiscard]] Step combine_all(Data& data);

/// The same for one private copy.
[[nodiscard]] Step combine_one(std::unique_ptr<Data> partial);

}  // namespace smlease::detail

#include <smlease/contexts/each.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>

namespace smlease::detail {

std::size_t common_task_count(std::initializer_list<std::optional<std::size_t>> counts) {
  std::optional<std::size_t> common;
  for (const auto& count : counts) {
    if (common && count && *count != *common) {
      throw UsageError(
          fmt::format("submit_each is given {} parts or values in one argument, and {} in another", *common, *count));
    }
    if (count) common = count;
  }
  if (!common) throw UsageError("submit_each needs an access to the parts of a split, or each(values)");
  return *common;
}

}  // namespace smlease::detail

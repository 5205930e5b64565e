#include <smlease/partition/index_set.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>

namespace smlease::detail {

std::string format_ranges(const std::vector<int>& ascending) {
  std::string text;
  for (auto first = ascending.begin(); first != ascending.end();) {
    auto last = first;
    while (last + 1 != ascending.end() && last[1] == *last + 1) ++last;
    text += text.empty() ? "" : ",";
    text += first == last ? fmt::format("{}", *first) : fmt::format("{}-{}", *first, *last);
    first = last + 1;
  }
  return text.empty() ? "none" : text;
}

void check_index(int index) {
  constexpr int kLargest = 1 << 20;
  if (index < 0 || index > kLargest)
    throw UsageError(fmt::format("{} is not the number of a core, SM or device", index));
}

}  // namespace smlease::detail

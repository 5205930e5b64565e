#include <smlease/interfaces/order/access_order.hpp>

#include <algorithm>

namespace smlease::detail {

bool Readers::finished() const {
  return std::ranges::all_of(earlier_, Node::has_finished) &&
         std::ranges::all_of(std::span(latest_).first(count_), Node::has_finished);
}

// Looking at a reader costs a cache miss, so finished ones are dropped only from long lists.
void Readers::spill() {
  constexpr std::size_t kFirstCapacity = 32;
  constexpr std::size_t kWorthPruning = 256;
  if (earlier_.size() + count_ > earlier_.capacity()) {
    if (earlier_.size() >= kWorthPruning) std::erase_if(earlier_, Node::has_finished);
    earlier_.reserve(std::max(kFirstCapacity, 2 * earlier_.size()));
  }
  earlier_.insert(earlier_.end(), latest_.begin(), latest_.end());
  count_ = 0;
}

}  // namespace smlease::detail

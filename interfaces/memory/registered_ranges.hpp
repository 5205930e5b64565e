#pragma once

#include <smlease/interfaces/memory/strided_range.hpp>
#include <smlease/interfaces/order/node.hpp>

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace smlease::detail {

class Contents;

/// The application's memory that handles have been made over. Replicas are kept coherent within one handle only, so
/// two may share a byte only if neither can change it. Thread-safe.
class RegisteredRanges {
 public:
  struct Obstacle {
    std::string name;
    NodeRef end;  ///< The turn in which it goes, if its last copy has gone.
  };

  /// Enters the handle, or else finds one that is in its way.
  [[nodiscard]] std::optional<Obstacle> claim(const Contents& handle);

  /// It is going to be released before `end` finishes.
  void note_end(const Contents& handle, const NodeRef& end);
  void release(const Contents& handle);

 private:
  struct Home {
    StridedRange bytes;
    bool writable = false;
  };
  using Shelf = std::multimap<std::pair<std::intptr_t, const Contents*>, StridedRange>;  // By the first byte.
  using Shelves = std::map<std::size_t, Shelf>;  // By a power of two that none of them reaches beyond.

  [[nodiscard]] static std::vector<Home> homes_of(const Contents& handle);
  [[nodiscard]] static const Contents* find(const Shelves& shelves, const StridedRange& bytes);
  [[nodiscard]] Shelf& shelf_for(const Home& home);
  void remove(const Contents& handle, const std::vector<Home>& homes);

  std::mutex mutex_;
  Shelves writable_;
  Shelves constant_;
  std::map<const Contents*, NodeRef> ends_;
};

}  // namespace smlease::detail

#pragma once

#include <smlease/interfaces/memory/strided_range.hpp>
#include <smlease/interfaces/order/node.hpp>

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>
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

  /// Enters the handle, unless another is in its way.
  [[nodiscard]] std::optional<Obstacle> enter(const Contents& handle);

  /// It is going to be released before `end` finishes.
  void note_end(const Contents& handle, const NodeRef& end);
  void release(const Contents& handle);

 private:
  struct Home {
    StridedRange bytes;
    bool writable = false;
  };

  /// Ranges with one pitch, whose widths and reaches are at most these powers of two.
  struct SizeClass {
    explicit SizeClass(const StridedRange& bytes);
    auto operator<=>(const SizeClass&) const = default;

    std::intptr_t pitch;
    std::intptr_t width;
    std::intptr_t reach;
  };

  /// A range's first byte divided by its class's reach, and modulo its pitch. The second tells interleaved ones apart.
  using Key = std::tuple<std::intptr_t, std::intptr_t, const Contents*>;
  using Ranges = std::multimap<Key, StridedRange>;
  using Index = std::map<SizeClass, Ranges>;

  [[nodiscard]] static std::vector<Home> homes_of(const Contents& handle);
  [[nodiscard]] static Key key_of(const StridedRange& bytes, const Contents& handle);
  [[nodiscard]] static const Contents* find(const Index& index, const StridedRange& bytes);
  [[nodiscard]] static const Contents* find(const SizeClass& size, const Ranges& ranges, const StridedRange& bytes);
  void remove(const Contents& handle, const std::vector<Home>& homes);

  std::mutex mutex_;
  Index writable_;
  Index constant_;
  std::map<const Contents*, NodeRef> ends_;
};

}  // namespace smlease::detail

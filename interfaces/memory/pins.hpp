#pragma once

#include <smlease/drivers/device.hpp>

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

namespace smlease::detail {

/// The ranges of host memory that are pinned. A range cannot be pinned twice, so handles that lie within another's
/// share its pin. Thread-safe.
class Pins {
 public:
  /// Keeps the range pinned while the result lives. Null if the device declines.
  [[nodiscard]] std::shared_ptr<void> hold(Device& device, void* first, std::size_t bytes);

 private:
  struct Pin {
    std::uintptr_t end;
    std::weak_ptr<void> holders;
  };

  std::mutex mutex_;
  std::map<std::uintptr_t, Pin> pins_;
};

}  // namespace smlease::detail

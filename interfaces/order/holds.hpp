#pragma once

#include <smlease/common/threading/acting.hpp>
#include <smlease/interfaces/order/node.hpp>

#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace smlease::detail {

/// Which threads have acquired which handles, so that a thread that is about to wait for itself can be told.
/// Thread-safe.
class Holds {
 public:
  /// The name must stay in place until `remove`.
  void add(std::thread::id thread, const NodeRef& turn, const std::string& handle);
  void remove(const Node& turn);

  /// The thread's turns, each with the name of its handle.
  [[nodiscard]] std::vector<std::pair<NodeRef, std::string>> of(std::thread::id thread) const;

 private:
  struct Entry {
    std::thread::id thread;
    NodeRef turn;
    const std::string* handle;
  };

  mutable std::mutex mutex_;
  std::map<const Node*, Entry> entries_;
};

}  // namespace smlease::detail

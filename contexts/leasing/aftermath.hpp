#pragma once

#include <atomic>
#include <functional>
#include <memory>

namespace smlease::detail {

class Engine;

/// What goes on after a `Runtime` variable has gone, and must not be cut off by the end of the program: the tasks of
/// contexts that only those tasks hold, and the ends of things whose last copy went on a thread that cannot wait.
class Aftermath : public std::enable_shared_from_this<Aftermath> {
 public:
  /// Does `job` on a thread of its own.
  void start(std::function<void()> job);

  /// The engine's destructor has returned.
  void note_end() { ended_ = true; }

  /// Has the program wait at its exit, until the engine has ended or none of its work can go on.
  void await_at_exit(std::weak_ptr<Engine> engine);

 private:
  void await(const std::weak_ptr<Engine>& engine) const;

  std::atomic<int> jobs_ = 0;
  std::atomic<bool> ended_ = false;
};

}  // namespace smlease::detail

#pragma once

#include <cstddef>
#include <functional>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace smlease {

/// Keeps released blocks for later requests of about the same size, because asking a driver is slow and giving back
/// to it waits for the device. Blocks are never split: in OpenCL each is a buffer. Any thread may call any member.
class MemoryPool {
 public:
  struct Source {
    std::function<void*(std::size_t)> allocate;  ///< Gives null when memory is short.
    std::function<void(void*)> free;             ///< Must not throw.
    std::size_t capacity = 0;                    ///< The most that the pool holds, in use and idle together.
    std::size_t idle_limit = 0;                  ///< Blocks released beyond this go back to the source.
  };

  explicit MemoryPool(Source source);
  MemoryPool(const MemoryPool&) = delete;
  MemoryPool& operator=(const MemoryPool&) = delete;
  /// Frees the idle blocks.
  ~MemoryPool();

  /// Null if the source has no room even after the idle blocks have gone back to it.
  [[nodiscard]] void* allocate(std::size_t bytes);

  /// `bytes` is what `allocate` was asked for.
  void release(void* block, std::size_t bytes) noexcept;

 private:
  void* take_idle(std::size_t size);
  void* take_new(std::size_t size);
  void free_idle();

  Source source_;
  std::mutex mutex_;  // Never held across a call to the source, which may be slow.
  std::unordered_map<std::size_t, std::vector<void*>> idle_;
  std::size_t idle_bytes_ = 0;
  std::size_t held_bytes_ = 0;
};

}  // namespace smlease

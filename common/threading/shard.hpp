#pragma once

#include <atomic>
#include <cstddef>

#pragma GCC visibility push(default)

namespace smlease::detail {

/// Threads that write to one structure are spread over this many shards of it, so that they seldom meet.
inline constexpr std::size_t kShards = 16;

/// The calling thread's, which never changes.
[[nodiscard]] inline std::size_t own_shard() {
  static std::atomic<std::size_t> threads = 0;
  [[gnu::tls_model("initial-exec")]] thread_local std::size_t shard = kShards;
  if (shard == kShards) [[unlikely]]
    shard = threads++ % kShards;
  return shard;
}

}  // namespace smlease::detail

#pragma GCC visibility pop

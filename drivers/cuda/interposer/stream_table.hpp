#pragma once

#include <smlease/drivers/cuda/interposer/cuda_context.hpp>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <thread>
#include <tuple>
#include <vector>

namespace smlease::interposer {

struct KnownStream : Stream, std::enable_shared_from_this<KnownStream> {
  KnownStream(CUstream handle, CudaContext& owner, detail::GreenContext partition, bool exempt)
      : Stream(handle, owner.handle(), partition, owner.implicit_order), context(owner), is_exempt(exempt) {}

  CudaContext& context;
  const bool is_exempt;
  std::atomic<bool> is_lasting = false;
};

/// The streams on which calls have been routed. Thread-safe.
class StreamTable {
 public:
  [[nodiscard]] static StreamTable& get();

  /// Null for a default stream with no current context.
  [[nodiscard]] KnownStream* find(CUstream handle);

  void exempt(CUstream handle);

  // Before the driver destroys one of these.
  void forget(CUstream handle);
  void forget(detail::GreenContext partition);
  void forget(CUcontext context);

  [[nodiscard]] CUstream take_lasting();
  void put_back(CUstream lasting);

 private:
  // A default stream is one for each context, and perhaps for each thread.
  using Key = std::tuple<CUstream, CUcontext, std::thread::id>;

  [[nodiscard]] KnownStream* look_up(const Key& key);
  [[nodiscard]] std::vector<std::shared_ptr<KnownStream>> all();

  std::atomic<unsigned> forgotten_ = 0;  // The driver may give a new stream an old one's handle.
  std::mutex mutex_;
  std::map<Key, std::shared_ptr<KnownStream>> streams_;
  std::set<CUstream> exempt_;
  std::multimap<CUcontext, CUstream> idle_lasting_;
};

[[nodiscard]] inline bool is_default_stream(CUstream stream) {
  return stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

/// The stream's context, and its green context if it has one. The first is null if the driver knows of none.
[[nodiscard]] std::pair<CUcontext, detail::GreenContext> context_of(CUstream stream);

}  // namespace smlease::interposer

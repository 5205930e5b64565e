// What the runtime asks of the interposer, the layer over the CUDA driver that keeps unmodified code to a lease. That
// is a library of its own with its own C++ runtime, so no exception and no owning object crosses this interface.
#pragma once

#include <smlease/partition/throttle.hpp>

#include <array>
#include <optional>

struct CUgreenCtx_st;
struct CUstream_st;

#pragma GCC visibility push(default)

namespace smlease::detail {

/// A green context, or null for the whole GPU.
using GreenContext = CUgreenCtx_st*;

/// Where a launch goes just now.
struct LaunchPlacement {
  GreenContext partition = nullptr;
  bool must_wait = false;  ///< Those SMs are only borrowed, and have been called back.
  Throttle throttle = Throttle::none;
  double tolerance = 0;               ///< With pacing, how many seconds of work may be queued.
  std::optional<GreenContext> own{};  ///< With pacing, where work that cannot give way can run instead.
};

/// The runtime's side of a `LaunchScope`.
class Placer {
 public:
  /// Called for each launch, by any thread but one at a time.
  [[nodiscard]] virtual LaunchPlacement place() noexcept = 0;

  /// Called over and over on the scope's own thread while a launch waits. False ends the wait.
  [[nodiscard]] virtual bool keep_waiting() noexcept = 0;

 protected:
  ~Placer() = default;
};

/// A span of time in which all that a thread launches, on any stream, is placed by one lease. So is what other threads
/// launch on the scope's own streams, and then on further streams of theirs.
class LaunchScope {
 public:
  /// Makes a lasting stream one of the scope's own. Its work follows what is on the scope's stream.
  virtual void adopt(CUstream_st* lasting) noexcept = 0;

  /// Makes later work on the scope's stream follow all of the scope's work so far.
  virtual void gather() noexcept = 0;

  /// Gathers, and ends the scope. Any thread may call it, once.
  virtual void close() noexcept = 0;

 protected:
  ~LaunchScope() = default;
};

struct GpuLayout {
  std::array<char, 48> uuid{};
  int sm_count = 0;
  int groups = 0;  ///< Of `group_size` SMs. The last one also takes what is left.
  int group_size = 0;
};

class Interposer {
 public:
  /// The interposer's one exported function of its own, which returns this.
  static constexpr const char* kEntryPoint = "smlease_interposer";

  /// The one that stands in for the driver in this process, or null.
  [[nodiscard]] static Interposer* active();

  /// Starts CUDA. False if it has no such GPU.
  [[nodiscard]] virtual bool describe_gpu(int ordinal, GpuLayout& layout) noexcept = 0;

  /// Keeps a stream of the runtime's out of every scope but one that is opened on it.
  virtual void exempt(CUstream_st* stream) noexcept = 0;

  /// Waits for all work of the current context, at a moment when that spoils no other thread's capture. Returns a
  /// `CUresult`.
  [[nodiscard]] virtual int synchronize() noexcept = 0;

  /// Null if the GPU has failed. `placer` must last until the scope is closed.
  [[nodiscard]] virtual LaunchScope* open_scope(Placer& placer, CUstream_st* stream) noexcept = 0;

  /// A stream of the current context that is never destroyed, so that libraries may keep it. Null on failure.
  [[nodiscard]] virtual CUstream_st* take_lasting_stream() noexcept = 0;
  virtual void put_back(CUstream_st* lasting) noexcept = 0;

 protected:
  ~Interposer() = default;
};

}  // namespace smlease::detail

#pragma GCC visibility pop

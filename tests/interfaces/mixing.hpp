#pragma once

#include <smlease/smlease.hpp>

#include <cstdint>

namespace smlease::testing {

using Word = std::uint32_t;

/// A column-major window, as one task of a random program sees it.
struct Window {
  Word* data = nullptr;
  Word rows = 0;
  Word cols = 0;
  Word ld = 0;
  Word mode = 0;
};

/// What a task of a random program does: it hashes what it reads, logs that, and mixes it into what it writes.
struct Mixing {
  static constexpr int kWindows = 3;

  SMLEASE_HOST_DEVICE void operator()() const {
    Word hash = seed;
    for (const Window& w : windows) {
      for (Word k = 0; k < w.rows * w.cols && (w.mode == kRead || w.mode == kReadWrite); ++k) {
        hash = hash * 31 + w.data[k % w.rows + k / w.rows * w.ld];
      }
    }
    *log = hash;
    for (const Window& w : windows) {
      for (Word k = 0; k < w.rows * w.cols && w.mode != kRead; ++k) {
        Word& element = w.data[k % w.rows + k / w.rows * w.ld];
        element = (w.mode == kReadWrite ? 3 * element : w.mode >= kCommute ? element : 0) + hash + k;
      }
    }
  }

  static constexpr auto kRead = static_cast<Word>(Mode::read);
  static constexpr auto kReadWrite = static_cast<Word>(Mode::read_write);
  static constexpr auto kCommute = static_cast<Word>(Mode::commute);

  Word seed = 0;
  Word* log = nullptr;
  Window windows[kWindows]{};
};

/// The same in OpenCL C, with the numbers of each window as a `uint4`.
inline constexpr const char* kMixingSource = R"(
#define AT(p, w, k) p[k % w.x + k / w.x * w.z]
uint hash_in(uint hash, __global uint* p, uint4 w) {
  for (uint k = 0; k < w.x * w.y && (w.w == 1 || w.w == 3); ++k) hash = hash * 31 + AT(p, w, k);
  return hash;
}
void mix_out(uint hash, __global uint* p, uint4 w) {
  for (uint k = 0; k < w.x * w.y && w.w != 1; ++k)
    AT(p, w, k) = (w.w == 3 ? 3 * AT(p, w, k) : w.w >= 7 ? AT(p, w, k) : 0) + hash + k;
}
__kernel void mixing(uint seed, __global uint* log, __global uint* a, uint4 wa, __global uint* b, uint4 wb,
                     __global uint* c, uint4 wc) {
  const uint hash = *log = hash_in(hash_in(hash_in(seed, a, wa), b, wb), c, wc);
  mix_out(hash, a, wa);
  mix_out(hash, b, wb);
  mix_out(hash, c, wc);
})";

/// As a marked kernel. Only in builds with CUDA.
void launch_mixing(CudaTask& task, const Mixing& mixing);

}  // namespace smlease::testing

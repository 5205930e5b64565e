// To a program under `smlease exec`, a GPU looks as large as the part of it that the program may use.
#pragma once

#include <cuda.h>

#include <string_view>

namespace smlease::interposer {

// These change the driver's own answers.
[[nodiscard]] CUresult show_sm_count(CUdevice device, int& count) noexcept;
[[nodiscard]] CUresult show_sms(CUdevice device, CUdevResource& resource) noexcept;

/// Whether a function that has no hook may queue work, and is from a later CUDA than the interposer. It would leave the
/// lease and the streams' order, so the program is shown a driver that does not have it yet.
[[nodiscard]] bool must_hide(std::string_view function, int version) noexcept;

}  // namespace smlease::interposer

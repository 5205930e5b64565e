// To a program under `smlease exec`, a GPU looks as large as the part of it that the program may use.
#pragma once

#include <cuda.h>

namespace smlease::interposer {

// These change the driver's own answers.
[[nodiscard]] CUresult show_sm_count(CUdevice device, int& count) noexcept;
[[nodiscard]] CUresult show_sms(CUdevice device, CUdevResource& resource) noexcept;

}  // namespace smlease::interposer

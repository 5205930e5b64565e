#pragma once

// The oldest version that has all that the driver needs, so that every vendor's runs it.
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>

#include <string_view>

namespace smlease::detail {

inline void check_opencl(cl_int status, std::string_view action) {
  if (status != CL_SUCCESS) throw DeviceError(fmt::format("OpenCL failed to {} (error {})", action, status));
}

}  // namespace smlease::detail

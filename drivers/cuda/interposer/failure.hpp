#pragma once

#include <cuda.h>

#include <string>

namespace smlease::interposer {

/// Prints a line on the standard error stream, unless that same line has been printed before.
void say_once(const std::string& message) noexcept;

/// The result for a call on `stream` that the exception being handled has kept from being made.
[[nodiscard]] CUresult result_of_failure(CUstream stream) noexcept;

}  // namespace smlease::interposer

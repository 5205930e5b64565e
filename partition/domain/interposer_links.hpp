// The interposer takes the driver's place by being found first under the driver's name. A folder of links gives it that
// name, and gives the real driver another.
#pragma once

#include <smlease/partition/interposer.hpp>

#include <filesystem>
#include <optional>
#include <string>

#pragma GCC visibility push(default)

namespace smlease::detail {

/// That folder, for a program's library path. Empty if the machine has no driver or the build no interposer.
[[nodiscard]] std::optional<std::filesystem::path> interposer_folder();

/// This process's `LD_LIBRARY_PATH` with that folder first. Empty if there is no such folder.
[[nodiscard]] std::optional<std::string> library_path_with_interposer();

/// Puts that folder first on the library path of the programs that this process starts or becomes.
void put_interposer_first();

/// Loads the interposer into this process. Null if there is none, or if the real driver has been loaded first.
Interposer* load_interposer();

}  // namespace smlease::detail

/// The same for Python, which must do it before it loads anything else.
extern "C" void smlease_load_interposer();

#pragma GCC visibility pop

// smlease-guard NVCC ARGUMENTS... -o OBJECT
// Runs the compiler, and fails the compilation if the PTX that it made on the way has a marked kernel that would
// compute something else than its original.
#include <smlease/common/process.hpp>
#include <smlease/partition/guard/ptx_scan.hpp>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <set>
#include <sstream>

namespace {

namespace fs = std::filesystem;

/// Several architectures have a file each, and mostly the same faults.
std::set<std::string> check_folder(const fs::path& folder, bool expects_ptx) {
  std::set<std::string> messages;
  for (const fs::path& file : fs::directory_iterator(folder)) {
    if (file.extension() != ".ptx") continue;
    std::stringstream ptx;
    ptx << std::ifstream(file).rdbuf();
    std::ranges::move(smlease::check_marked_kernels(ptx.view()), std::inserter(messages, messages.end()));
    expects_ptx = false;
  }
  if (expects_ptx) {
    messages.insert(
        "the compiler left no PTX to check; if the target has no marked kernel, set its "
        "property SMLEASE_KERNEL_GUARD to OFF");
  }
  return messages;
}

}  // namespace

int main(int argc, char** argv) try {
  std::vector<std::string> command(argv + 1, argv + argc);
  const auto option = std::ranges::find(command, "-o");
  if (command.end() - option < 2) throw std::invalid_argument("usage: smlease-guard NVCC ARGUMENTS... -o OBJECT");
  const fs::path object = option[1];
  const fs::path kept = option[1] + ".smlease-guard";
  fs::remove_all(kept);
  fs::create_directories(kept);
  command.insert(command.end(), {"-DSMLEASE_GUARDED", "--keep", "--keep-dir", kept});

  // A cached object comes without its PTX. The scan also explains what ptxas rejects.
  const bool compiled =
      smlease::run_process({.arguments = command, .environment = {{"CCACHE_DISABLE", "1"}}}).code == 0;
  const std::set<std::string> messages = check_folder(kept, compiled);
  fs::remove_all(kept);
  for (const std::string& message : messages) std::cerr << object.string() << ": error: " << message << '\n';
  if (compiled && messages.empty()) return 0;
  if (fs::is_regular_file(object)) fs::remove(object);
  return 1;
} catch (const std::exception& error) {
  std::cerr << "smlease-guard: " << error.what() << '\n';
  return 2;
}

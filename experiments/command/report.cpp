#include <smlease/experiments/command/report.hpp>

#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <vector>

namespace smlease::experiments {
namespace {

constexpr int kNoMatplotlib = 3;

/// Puts the package's folder, the first argument, on the module path in place of the current folder.
constexpr const char* kBootstrap = R"(
import importlib.util, runpy, sys
sys.path[0] = sys.argv.pop(1)
if sys.version_info < (3, 10) or importlib.util.find_spec("matplotlib") is None:
    sys.exit(3)
runpy.run_module("smlease.report", run_name="__main__")
)";

/// The exit status, or `kNoMatplotlib` if there is no such interpreter.
int run_python(std::string python, std::string folder) {
  std::string flag = "-c";
  std::string code = kBootstrap;
  std::string package = std::filesystem::read_symlink("/proc/self/exe").parent_path() / SMLEASE_PYTHON_FROM_BIN;
  const std::array<char*, 6> arguments{python.data(), flag.data(), code.data(), package.data(), folder.data(), nullptr};
  pid_t child = 0;
  int status = 0;
  if (posix_spawnp(&child, python.c_str(), nullptr, nullptr, arguments.data(), environ) != 0) return kNoMatplotlib;
  return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

}  // namespace

std::optional<std::string> draw_report(const std::string& folder) {
  // The system's packages belong to the system's Python, which need not be the first on the path.
  std::vector<std::string> pythons{"python3", "/usr/bin/python3"};
  if (const char* chosen = secure_getenv("SMLEASE_PYTHON")) pythons = {chosen};
  for (const std::string& python : pythons) {
    const int status = run_python(python, std::filesystem::absolute(folder));
    if (status == 0) return std::nullopt;
    if (status != kNoMatplotlib) return "the report could not be drawn";
  }
  return fmt::format(
      "the report needs Python with Matplotlib: install python3-matplotlib, then run `smlease report {}`", folder);
}

}  // namespace smlease::experiments

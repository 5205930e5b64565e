#include <smlease/experiments/command/processes.hpp>

#include <smlease/common/process.hpp>

#include <cstdlib>
#include <filesystem>
#include <system_error>

namespace smlease::experiments {
namespace {

constexpr int kUnsuitable = 3;

/// Puts the package's folder on the module path in place of the current folder.
constexpr const char* kBootstrap = R"(
import importlib.util, runpy, sys
sys.path[0], module, needed = sys.argv[1:4]
del sys.argv[1:4]
if sys.version_info < (3, 10) or importlib.util.find_spec(needed) is None:
    sys.exit(3)
runpy.run_module(module, run_name="__main__")
)";

}  // namespace

std::string own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

std::optional<int> run_python(const std::string& module, const std::string& needed,
                              const std::vector<std::string>& arguments) {
  // The system's packages belong to the system's Python, which need not be the first on the path.
  std::vector<std::string> pythons{"python3", "/usr/bin/python3"};
  if (const char* chosen = secure_getenv("SMLEASE_PYTHON")) pythons = {chosen};
  const std::string package = std::filesystem::path(own_program()).parent_path() / SMLEASE_PYTHON_FROM_BIN;
  for (const std::string& python : pythons) {
    std::vector<std::string> command{python, "-c", kBootstrap, package, module, needed};
    command.insert(command.end(), arguments.begin(), arguments.end());
    try {
      if (const int status = run_process({.arguments = command}).code; status != kUnsuitable) return status;
    } catch (const std::system_error&) {
      // There is no such interpreter.
    }
  }
  return std::nullopt;
}

}  // namespace smlease::experiments

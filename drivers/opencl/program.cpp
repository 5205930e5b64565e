#include <smlease/drivers/opencl/program.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>

#include <cerrno>
#include <fstream>
#include <system_error>
#include <utility>

namespace smlease {

OpenClProgram::OpenClProgram(std::string source, std::string options) {
  const std::size_t hash = std::hash<std::string>{}(options + source);
  text_ = std::make_shared<const Text>(Text{.source = std::move(source), .options = std::move(options), .hash = hash});
}

OpenClProgram OpenClProgram::from_file(const std::string& path, std::string options) {
  std::ifstream file(path);
  std::string source;
  std::getline(file, source, '\0');
  if (!file.is_open() || file.bad()) {
    throw UsageError(
        fmt::format("cannot read the OpenCL program {}: {}", path, std::generic_category().message(errno)));
  }
  return OpenClProgram(std::move(source), std::move(options));
}

}  // namespace smlease

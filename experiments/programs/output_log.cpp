#include <smlease/experiments/programs/output_log.hpp>

#include <smlease/common/error.hpp>
#include <smlease/common/text.hpp>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <span>
#include <system_error>

namespace smlease::experiments {
namespace {

constexpr long kLastBytes = 4096;
constexpr std::size_t kLastLines = 12;

}  // namespace

OutputLog::OutputLog(const std::string& folder, const std::string& tenant) {
  if (folder.empty()) {
    file_ = detail::FileDescriptor(memfd_create("smlease-log", MFD_CLOEXEC));
  } else {
    std::filesystem::create_directories(folder);
    path_ = fmt::format("{}/{}-XXXXXX.log", folder, text::file_name(tenant));
    file_ = detail::FileDescriptor(mkostemps(path_.data(), std::ssize(std::string_view(".log")), O_APPEND | O_CLOEXEC));
  }
  append(fmt::format("# smlease log of tenant {}\n", tenant));
  heading_bytes_ = lseek(file_.get(), 0, SEEK_END);
}

void OutputLog::append(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file_.get(), bytes.data(), bytes.size());
    if (written < 0) throw Error(fmt::format("cannot write {}: {}", path_, std::generic_category().message(errno)));
    bytes.remove_prefix(written);
  }
}

std::string OutputLog::last_lines() const {
  std::string bytes(kLastBytes, '\0');
  const long from = std::max(heading_bytes_, lseek(file_.get(), 0, SEEK_END) - kLastBytes);
  bytes.resize(std::max<ssize_t>(0, pread(file_.get(), bytes.data(), bytes.size(), from)));
  const auto lines = text::words(bytes, "\r\n");
  if (lines.empty()) return "";
  return fmt::format("\nIts output{} ends with:\n  {}", path_.empty() ? "" : " in " + path_,
                     fmt::join(std::span(lines).last(std::min(lines.size(), kLastLines)), "\n  "));
}

}  // namespace smlease::experiments

#include <smlease/common/atomic_file.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>
#include <system_error>
#include <utility>

namespace smlease {
namespace {

constexpr std::string_view kDraftSuffix = ".smlease-draft";

}  // namespace

AtomicFile::AtomicFile(std::string path)
    : path_(std::move(path)),
      draft_(fmt::format("{}.{:08x}{}", path_, std::random_device()(), kDraftSuffix)),
      stream_(draft_, std::ios::binary) {
  require(stream_.good());
}

AtomicFile::~AtomicFile() { unlink(draft_.c_str()); }

bool AtomicFile::is_draft(std::string_view name) { return name.ends_with(kDraftSuffix); }

AtomicFile& AtomicFile::write(std::string_view bytes) {
  require((stream_ << bytes).good());
  return *this;
}

void AtomicFile::commit() {
  require(stream_.flush().good());
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> draft(std::fopen(draft_.c_str(), "re"), std::fclose);
  require(draft != nullptr && fsync(fileno(draft.get())) == 0);
  commit_without_sync();
}

void AtomicFile::commit_without_sync() {
  stream_.close();
  require(stream_.good() && std::rename(draft_.c_str(), path_.c_str()) == 0);
}

void AtomicFile::require(bool succeeded) const {
  if (!succeeded) throw Error(fmt::format("cannot write {}: {}", path_, std::generic_category().message(errno)));
}

}  // namespace smlease

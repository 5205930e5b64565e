#include <smlease/experiments/results/atomic_file.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

namespace smlease::experiments {

AtomicFile::AtomicFile(std::string path)
    : path_(std::move(path)), draft_(path_ + ".part"), file_(std::fopen(draft_.c_str(), "wbe"), std::fclose) {
  require(file_ != nullptr);
}

AtomicFile::~AtomicFile() { unlink(draft_.c_str()); }

AtomicFile& AtomicFile::write(std::string_view bytes) {
  require(std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size());
  return *this;
}

void AtomicFile::commit() {
  require(std::fflush(file_.get()) == 0 && fsync(fileno(file_.get())) == 0);
  require(std::rename(draft_.c_str(), path_.c_str()) == 0);
}

void AtomicFile::require(bool succeeded) const {
  if (!succeeded)
    throw Error(fmt::format("cannot write {}: {}; the same command goes on from the points that are finished", path_,
                            std::generic_category().message(errno)));
}

}  // namespace smlease::experiments

#include <smlease/partition/domain/lock_file.hpp>

#include <smlease/common/error.hpp>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cerrno>
#include <system_error>

namespace smlease::detail {
namespace {

[[noreturn]] void throw_errno(const std::string& action) {
  throw Error(fmt::format("cannot {}: {}", action, std::generic_category().message(errno)));
}

FileDescriptor open_to_lock(const std::filesystem::path& path, int flags) {
  FileDescriptor file(open(path.c_str(), O_RDWR | O_CLOEXEC | flags, S_IRUSR | S_IWUSR));
  if (!file) throw_errno("open " + path.string());
  return file;
}

struct flock byte_range(LockFile::Mode mode, int first, int count) {
  struct flock range{};
  range.l_type = mode == LockFile::Mode::none ? F_UNLCK : mode == LockFile::Mode::shared ? F_RDLCK : F_WRLCK;
  range.l_start = first;
  range.l_len = count;
  return range;
}

}  // namespace

LockFile::LockFile(const std::filesystem::path& path) : file_(open_to_lock(path, O_CREAT | O_NOFOLLOW)) {}

LockFile LockFile::reopen() const { return LockFile(open_to_lock(fmt::format("/proc/self/fd/{}", descriptor()), 0)); }

bool LockFile::try_lock(Mode mode, int first, int count) const {
  struct flock range = byte_range(mode, first, count);
  if (fcntl(descriptor(), F_OFD_SETLK, &range) == 0) return true;
  if (errno != EAGAIN) throw_errno("lock a file");
  return false;
}

void LockFile::lock(Mode mode, int first, int count) const {
  struct flock range = byte_range(mode, first, count);
  if (TEMP_FAILURE_RETRY(fcntl(descriptor(), F_OFD_SETLKW, &range)) != 0) throw_errno("lock a file");
}

LockFile::Mode LockFile::held_by_others(int byte) const {
  struct flock range = byte_range(Mode::exclusive, byte, 1);
  if (fcntl(descriptor(), F_OFD_GETLK, &range) != 0) throw_errno("read a file's locks");
  return range.l_type == F_UNLCK ? Mode::none : range.l_type == F_RDLCK ? Mode::shared : Mode::exclusive;
}

void LockFile::keep_across_exec() const {
  constexpr int kAboveThoseOfScripts = 200;
  if (fcntl(descriptor(), F_DUPFD, kAboveThoseOfScripts) < 0) throw_errno("pass a lock on");
}

std::filesystem::path private_folder() {
  std::string folder = fmt::format("/dev/shm/smlease-{}", geteuid());
  if (mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) throw_errno("make " + folder);
  struct stat status{};
  if (lstat(folder.c_str(), &status) != 0) throw_errno("read " + folder);
  if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    throw Error(fmt::format("{} is not a folder that only this user can write; remove it", folder));
  }
  return folder;
}

}  // namespace smlease::detail

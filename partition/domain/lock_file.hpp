#pragma once

#include <smlease/common/file_descriptor.hpp>

#include <cstdint>
#include <filesystem>

#pragma GCC visibility push(default)

namespace smlease::detail {

/// An open file whose bytes serve as locks between processes. The kernel releases them when the last copy of the
/// descriptor closes, however its process ends. Two of these conflict also within one process. Failures throw `Error`.
class LockFile {
 public:
  enum class Mode : std::uint8_t { none, shared, exclusive };

  /// Creates the file, for this user alone, if it is missing.
  explicit LockFile(const std::filesystem::path& path);

  /// The same file, with locks of its own.
  [[nodiscard]] LockFile reopen() const;

  [[nodiscard]] int descriptor() const { return file_.get(); }

  /// These replace the locks that it has on those bytes. A count of 0 means all from `first` on.
  [[nodiscard]] bool try_lock(Mode mode, int first, int count = 1) const;
  void lock(Mode mode, int first, int count = 1) const;

  /// How others have locked that byte.
  [[nodiscard]] Mode held_by_others(int byte) const;

  /// Leaves its locks to the program that this process is about to become, and to that program's children.
  void keep_across_exec() const;

 private:
  explicit LockFile(FileDescriptor file) : file_(std::move(file)) {}

  FileDescriptor file_;
};

/// A folder in memory that only this user can use. It is made if it is missing. Throws `Error` if it is another's.
[[nodiscard]] std::filesystem::path private_folder();

}  // namespace smlease::detail

#pragma GCC visibility pop

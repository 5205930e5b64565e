#pragma once

#include <fstream>
#include <string>
#include <string_view>

#pragma GCC visibility push(default)

namespace smlease {

/// A file that appears whole or not at all: until `commit`, whatever was at its path stays. Of several processes that
/// write the same path, the last to commit wins. Failures throw `Error`.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  /// Whether `name` is that of a draft, which a writer that is killed leaves beside its file.
  [[nodiscard]] static bool is_draft(std::string_view name);

  AtomicFile& write(std::string_view bytes);

  /// A failure to write to it is thrown by `commit`.
  [[nodiscard]] std::ostream& stream() { return stream_; }

  /// Returns once the contents are on the disk.
  void commit();

  /// Does not wait for the disk, so a power failure may leave the file empty. For caches.
  void commit_without_sync();

 private:
  void require(bool succeeded) const;

  std::string path_;
  std::string draft_;
  std::ofstream stream_;
};

}  // namespace smlease

#pragma GCC visibility pop

#pragma once

#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

namespace smlease::experiments {

/// A file that appears whole or not at all: until `commit`, whatever was at its path stays. Failures throw `Error`.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  AtomicFile& write(std::string_view bytes);
  void commit();

 private:
  void require(bool succeeded) const;

  std::string path_;
  std::string draft_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

}  // namespace smlease::experiments

#pragma once

#include <smlease/common/file_descriptor.hpp>

#include <string>
#include <string_view>

namespace smlease::experiments {

/// What a tenant's processes print: in a new file of `folder`, or in memory if that is empty.
class OutputLog {
 public:
  OutputLog(const std::string& folder, const std::string& tenant);

  /// For a process to write to.
  [[nodiscard]] int descriptor() const { return file_.get(); }

  void append(std::string_view bytes) const;

  /// The end of an error message. Empty if nothing was printed.
  [[nodiscard]] std::string last_lines() const;

 private:
  std::string path_;
  detail::FileDescriptor file_;
  long heading_bytes_ = 0;
};

}  // namespace smlease::experiments

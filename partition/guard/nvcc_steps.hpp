#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace smlease::detail {

/// One compilation as the steps that `nvcc --dryrun` lists for it, so that the PTX can be changed between two of them.
class NvccSteps {
 public:
  /// `command` is nvcc with its arguments, which make `object`. Files between the steps go to `folder`.
  NvccSteps(std::vector<std::string> command, std::string object, const std::filesystem::path& folder);

  /// Each runs its part of the steps, and returns whether all succeeded. Tools print their own errors.
  [[nodiscard]] bool make_ptx();
  [[nodiscard]] bool finish();

  /// One for each architecture.
  [[nodiscard]] std::vector<std::filesystem::path> ptx_files() const;

 private:
  [[nodiscard]] bool list();
  [[nodiscard]] bool has_option(std::string_view brief, std::string_view whole) const;
  [[nodiscard]] std::vector<std::filesystem::path> files_ending(const char* extension) const;
  [[nodiscard]] bool run(const std::string& step) const;
  [[nodiscard]] bool write_dependencies(const std::string& file) const;

  std::vector<std::string> command_;
  std::string object_;
  std::filesystem::path folder_;
  std::map<std::string, std::optional<std::string>> environment_;
  std::vector<std::string> until_ptx_;
  std::vector<std::string> after_ptx_;
};

}  // namespace smlease::detail

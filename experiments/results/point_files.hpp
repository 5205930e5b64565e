#pragma once

#include <smlease/common/atomic_file.hpp>
#include <smlease/experiments/results/records.hpp>

#include <cstddef>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

namespace smlease::experiments {

/// The record and the requests of one finished point, in `points/`. A checksum ties them to each other, to the point's
/// number and to the experiment.
class PointFiles {
 public:
  /// `experiment` is any text that tells experiments apart.
  PointFiles(const std::filesystem::path& folder, std::size_t index, std::string experiment);

  [[nodiscard]] const std::filesystem::path& record_path() const { return record_; }
  [[nodiscard]] const std::filesystem::path& requests_path() const { return requests_; }

  /// Null if the point has not been saved, or is damaged.
  [[nodiscard]] Json load() const;

  /// A file at either path that cannot be told for smlease's is kept, under a name that ends in ".damaged".
  void save(Json record, const std::vector<RunResult>& runs) const;

  /// Appends the requests without their header.
  void copy_requests_to(AtomicFile& file) const;

 private:
  [[nodiscard]] std::string checksum_of(const Json& record) const;

  std::size_t index_;
  std::string experiment_;
  std::filesystem::path record_;
  std::filesystem::path requests_;
};

}  // namespace smlease::experiments

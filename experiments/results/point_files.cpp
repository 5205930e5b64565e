#include <smlease/experiments/results/point_files.hpp>

#include <smlease/common/error.hpp>
#include <smlease/experiments/results/csv.hpp>
#include <smlease/experiments/results/own_files.hpp>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstdint>
#include <fstream>

namespace smlease::experiments {
namespace {

namespace fs = std::filesystem;

/// FNV-1a.
class Checksum {
 public:
  void add(std::string_view bytes) {
    for (const unsigned char byte : bytes) value_ = (value_ ^ byte) * 0x100000001b3;
  }
  [[nodiscard]] std::string to_string() const { return fmt::format("{:016x}", value_); }

 private:
  std::uint64_t value_ = 0xcbf29ce484222325;
};

void keep_if_foreign(const fs::path& file) {
  if (!is_foreign_file(file)) return;
  fs::path kept = file.string() + ".damaged";
  for (int number = 2; fs::exists(kept); ++number) kept = fmt::format("{}.{}.damaged", file.string(), number);
  fs::rename(file, kept);
}

}  // namespace

PointFiles::PointFiles(const fs::path& folder, std::size_t index, std::string experiment)
    : index_(index),
      experiment_(std::move(experiment)),
      record_(folder / "points" / fmt::format("{}.json", index)),
      requests_(folder / "points" / fmt::format("{}.csv", index)) {}

std::string PointFiles::checksum_of(const Json& record) const {
  Checksum checksum;
  checksum.add(fmt::format("{} {} {}", index_, experiment_, to_text(record)));
  std::ifstream requests(requests_);
  for (std::string line; std::getline(requests, line);) checksum.add(line + '\n');
  return checksum.to_string();
}

Json PointFiles::load() const try {
  if (!is_own_file(record_) || !is_own_file(requests_)) return {};
  Json record = read_record(record_);
  if (record.at("request_bytes") != fs::file_size(requests_)) return {};
  if (record.contains("checksum")) {  // Version 0.1.0 wrote none.
    const Json saved = record["checksum"];
    record.erase("checksum");
    if (saved != checksum_of(record)) return {};
  }
  const auto elsewhere = [&](const Row& row) { return row.subject.point_index != index_; };
  if (std::ranges::any_of(point_rows_of(record).rows, elsewhere)) return {};
  return record.at("host").is_string() && record.at("machine").is_object() ? record : Json();
} catch (const Json::exception&) {
  return {};
} catch (const UsageError&) {
  return {};
}

void PointFiles::save(Json record, const std::vector<RunResult>& runs) const {
  keep_if_foreign(record_);
  keep_if_foreign(requests_);
  AtomicFile requests(requests_);
  requests.write(kRequestsHeader);
  write_requests(index_, runs, [&](std::string_view line) { requests.write(line); });
  requests.commit();
  record["request_bytes"] = fs::file_size(requests_);
  record = Json::parse(to_text(record));  // As `load` will see it.
  const std::string checksum = checksum_of(record);
  record["checksum"] = checksum;
  AtomicFile(record_).write(to_lines(record)).commit();
}

void PointFiles::copy_requests_to(AtomicFile& file) const {
  std::ifstream lines(requests_);
  std::string header;
  std::getline(lines, header);
  // A point of an earlier version lacks the last columns.
  const auto missing = std::ranges::count(kRequestsHeader, ',') - std::ranges::count(header, ',');
  const std::string end = std::string(std::max<std::ptrdiff_t>(missing, 0), ',') + '\n';
  for (std::string line; std::getline(lines, line);) file.write(line).write(end);
}

}  // namespace smlease::experiments

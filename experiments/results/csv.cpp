#include <smlease/experiments/results/csv.hpp>

#include <smlease/common/text.hpp>
#include <smlease/experiments/results/records.hpp>

#include <fmt/core.h>

#include <cmath>
#include <set>

namespace smlease::experiments {
namespace {

std::string number_cell(double value) { return std::isfinite(value) ? fmt::format(",{}", value) : ","; }

std::string subject_header(const Subject& subject) {
  std::string header = "format,point_index";
  for (const auto& [path, value] : subject.point) {
    header += "," + csv_text(path == "sharing" ? "swept_sharing" : path == "repeats" ? "swept_repeats" : path);
  }
  return header + ",sharing,label,tenant";
}

std::string subject_cells(const Subject& subject) {
  std::string cells = fmt::format("{},{}", kResultsFormat, subject.point_index);
  for (const auto& [path, value] : subject.point) {
    cells += "," + (std::isfinite(text::to_number(value).value_or(kNone)) ? value : csv_text(value));
  }
  return fmt::format("{},{},{},{}", cells, subject.sharing, csv_text(subject.label), csv_text(subject.tenant));
}

}  // namespace

std::string csv_text(std::string_view text) {
  const std::size_t first = text.find_first_not_of("' \t\r\n");
  std::string cell = first != std::string_view::npos && text.find_first_of("=+-@") == first ? "'" : "";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell.find_first_of(",;\"\t\r\n") == std::string::npos ? cell : '"' + cell + '"';
}

std::string runs_csv(const std::vector<Row>& rows) {
  std::string csv = subject_header(rows.empty() ? Subject{} : rows[0].subject) + ",repeat,verified,saturated,completed";
  for (const Metric& metric : kMetrics) csv += fmt::format(",{}", metric.name);
  for (const Row& row : rows) {
    csv += fmt::format("\n{},{},{},{},{}", subject_cells(row.subject), row.repeat, row.verified, row.saturated,
                       row.completed);
    for (const double value : row.values) csv += number_cell(value);
  }
  return csv + "\n";
}

std::string summary_csv(const std::vector<Summary>& summaries) {
  std::string csv = subject_header(summaries.empty() ? Subject{} : summaries[0].subject);
  csv += ",repeats,verified,saturated,fewest_samples";
  for (const Metric& metric : kMetrics) csv += fmt::format(",{0},{0}_ci95", metric.name);
  for (const Summary& row : summaries) {
    csv += fmt::format("\n{},{},{},{},{}", subject_cells(row.subject), row.repeats, row.verified, row.saturated,
                       row.fewest_samples);
    for (const Estimate& value : row.values) csv += number_cell(value.mean) + number_cell(value.ci95());
  }
  return csv + "\n";
}

void write_requests(std::size_t point_index, const std::vector<RunResult>& runs,
                    const std::function<void(std::string_view)>& write) {
  std::set<std::pair<const Outcome*, std::string_view>> written;
  for (const RunResult& run : runs) {
    for (const TenantResult& result : run.tenants) {
      const auto add = [&](std::string_view label, const Outcome& outcome) {
        const std::string start = fmt::format("{},{},{},{},{}", kResultsFormat, point_index, csv_text(label),
                                              run.repeat, csv_text(result.tenant.name));
        for (const Sample& sample : outcome.samples) {
          write(fmt::format("{},{:.7f},{:.3f},{:.3f}\n", start, sample.arrival, sample.latency * 1e6,
                            sample.queueing * 1e6));
        }
      };
      if (written.emplace(result.alone.get(), result.tenant.name).second) add("alone", *result.alone);
      add(run.label, result.outcome);
    }
  }
}

}  // namespace smlease::experiments

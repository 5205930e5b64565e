#include <smlease/experiments/results/table.hpp>

#include <smlease/common/text.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

namespace smlease::experiments {
namespace {

std::string two_places(double value) { return std::isfinite(value) ? fmt::format("{:.2f}", value) : ""; }

constexpr const char* kNoRequests = "no requests";

std::string marked(const Summary& row, std::size_t metric, const std::string& figure) {
  return row.too_few.at(metric) && !figure.empty() ? "~" + figure : figure;
}

/// So that a column does not vanish for want of requests.
std::string or_no_requests(const Summary& row, const std::string& figure) {
  return figure.empty() && !row.saturated && row.fewest_samples == 0 ? kNoRequests : figure;
}

Cells tenant_cells(const Summary& row, bool first_of_trial, bool with_latency) {
  const auto count = [&](std::string_view metric) { return fmt::format("{:.0f}", row[metric].mean); };
  const auto time = [&](std::string_view metric) {
    return marked(row, metric_index(metric), format_time(row[metric].mean));
  };
  const bool on_gpu = row["sms_granted"].mean > 0 || row["sms_seen"].mean != 0;  // A program's is none.
  const double met = row["deadlines_met"].mean;
  return {first_of_trial ? row.subject.label : "",
          row.subject.tenant,
          on_gpu ? "" : count("cpus_granted"),
          on_gpu ? count("sms_granted") : "",
          format_number(row["throughput"].mean),
          or_no_requests(row, format_ratio(row["relative_throughput"])),
          with_latency ? format_latency(row, "p50_us") : "",
          with_latency ? format_latency(row, "p99_us") : "",
          row.subject.closed ? "" : time("execution_p99_us"),
          with_latency
              ? or_no_requests(row, marked(row, metric_index("relative_p99"), format_ratio(row["relative_p99"])))
              : "",
          std::isfinite(met) ? fmt::format("{:.1f}%", 100 * met) : "",
          time("first_token_p99_us"),
          time("between_tokens_p99_us"),
          time("reclaim_p99_us"),
          first_of_trial ? two_places(row["stp"].mean) : "",
          first_of_trial ? two_places(row["antt"].mean) : "",
          row.verified ? "ok" : "WRONG"};
}

}  // namespace

std::string format_number(double value) {
  if (!std::isfinite(value)) return "";
  const int places = value == 0 ? 0 : 2 - static_cast<int>(std::floor(std::log10(std::abs(value))));
  return fmt::format("{:.{}f}", value, std::clamp(places, 0, 9));
}

std::string format_time(double microseconds) {
  if (!std::isfinite(microseconds)) return "";
  if (microseconds < 1e3) return format_number(microseconds) + " us";
  return microseconds < 1e6 ? format_number(microseconds / 1e3) + " ms" : format_number(microseconds / 1e6) + " s";
}

std::string format_ratio(const Estimate& ratio) {
  return two_places(ratio.mean) + (std::isfinite(ratio.ci95()) ? " ±" + two_places(ratio.ci95()) : "");
}

std::string format_figure(const Summary& row, std::size_t metric) {
  return marked(row, metric, format_number(row.values.at(metric).mean));
}

std::string format_latency(const Summary& row, std::string_view metric) {
  if (row.saturated) return "saturated";
  return or_no_requests(row, marked(row, metric_index(metric), format_time(row[metric].mean)));
}

std::string comparison_table(const std::vector<Summary>& summaries) {
  const bool all_closed = std::ranges::all_of(summaries, [](const Summary& row) { return row.subject.closed; });
  std::string text;
  bool few = false;
  bool none = false;
  for (auto row = summaries.begin(); row != summaries.end();) {
    const Subject& first = row->subject;
    std::vector<Cells> cells{{"sharing", "tenant", "cores", "SMs", "requests/s", "vs alone", "p50", "p99",
                              "p99 unqueued", "p99 vs alone", "in time", "first token p99", "between tokens p99",
                              "reclaim p99", "STP", "ANTT", "check"}};
    for (; row != summaries.end() && row->subject.point_index == first.point_index; ++row) {
      const bool with_latency = all_closed || !row->subject.closed;
      cells.push_back(
          tenant_cells(*row, cells.size() == 1 || row[-1].subject.label != row->subject.label, with_latency));
      const auto figures = cells.back() | std::views::drop(2);
      few = few || std::ranges::any_of(figures, [](const std::string& cell) { return cell.starts_with('~'); });
      none = none || std::ranges::count(figures, kNoRequests) > 0;
    }
    text += (first.point.empty() ? "" : first.point_name() + "\n") + format_table(cells, 2) + "\n";
  }
  if (text.empty()) return text;
  text += "\"vs alone\" is relative to the tenant with the machine to itself.";
  if (summaries[0].repeats > 1) text += fmt::format(" ± is the 95% interval over {} repeats.", summaries[0].repeats);
  if (few) text += "\n~ marks a percentile with too few samples to trust.";
  if (none) {
    text +=
        "\nThere were too few requests: a tenant had none in a repeat, so its figures, STP and ANTT are missing. Set "
        "'requests', or more 'seconds'.";
  }
  return text + "\n";
}

}  // namespace smlease::experiments

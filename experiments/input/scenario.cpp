#include <smlease/experiments/input/scenario.hpp>

#include <smlease/experiments/input/overrides.hpp>
#include <smlease/experiments/input/tenant_reader.hpp>
#include <smlease/kernels/support/text.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

namespace smlease::experiments {
namespace {

constexpr std::array kSharingNames{"shared", "priority", "green", "fixed", "elastic"};
constexpr std::string_view kNeedsElastic = "a hypervisor works only in the sharing mode 'elastic'";
constexpr double kLeastSeconds = 1e-3;
constexpr double kMostRequests = 1e8;
constexpr double kMostSeconds = 86'400;
constexpr double kDefaultSeconds = 2;
constexpr double kLongestDefaultWarmup = 0.2;
constexpr std::size_t kMostTenantTrials = 200'000;

void expect_scenario_keys(const Node& document) {
  document.expect_keys({"format", "name", "seconds", "requests", "warmup", "repeats", "seed", "cpus", "sharing",
                        "tenants", "hypervisor", "sweep"});
}

/// By default long enough for every trace.
Length read_length(const Node& document, const std::vector<Tenant>& tenants) {
  Length length;
  if (const Node* seconds = document.find("seconds")) length.seconds = seconds->as_number(kLeastSeconds, kMostSeconds);
  if (const Node* requests = document.find("requests")) length.requests = requests->as_count(1, kMostRequests);
  double traced = 0;
  for (const Tenant& tenant : tenants) {
    if (tenant.arrivals.times) traced = std::max(traced, tenant.arrivals.times->back() + kLeastSeconds);
    if (tenant.arrivals.rate * length.seconds.value_or(0) > kMostRequests) {
      Node{.place = tenant.place}.fail(fmt::format("rate times seconds is more than {} requests", kMostRequests));
    }
  }
  if (!length.seconds && !length.requests) length.seconds = traced > 0 ? traced : kDefaultSeconds;
  if (length.seconds > kMostSeconds) document.fail("a trace lasts more than a day; check its 'unit', or set 'seconds'");
  const Node* warmup = document.find("warmup");
  length.warmup = warmup != nullptr ? warmup->as_number(0, kMostSeconds)
                                    : std::min(kLongestDefaultWarmup, length.seconds.value_or(kDefaultSeconds) / 10);
  return length;
}

/// Sets the fields that a sweep or a sharing entry names, of those that may differ between runs.
void vary(Node& document, const std::vector<Node>& values, const std::set<std::string>& barred) {
  for (const Node& value : values) {
    if (barred.contains(text::lower(value.key))) value.fail(text::quote(value.key) + " cannot vary here");
    set_field(document, value.key, value);
  }
  expect_scenario_keys(document);
}

Trial read_trial(Node document, const Node& entry, TenantReader& reader) {
  entry.expect_keys({"mode", "label", "set"});
  Trial trial;
  trial.sharing = static_cast<Sharing>(
      entry.require("mode").as_choice("sharing mode", {kSharingNames.begin(), kSharingNames.end()}));
  const Node* label = entry.find("label");
  trial.label = label != nullptr ? read_name(*label) : std::string(to_string(trial.sharing));
  if (trial.label == "alone") entry.fail("the label 'alone' is kept for tenants that run alone");
  if (const Node* changes = entry.find("set")) {
    if (changes->kind != Node::Kind::map) changes->fail("'set' must map paths to values");
    vary(document, changes->children, {"format", "name", "sweep", "sharing", "repeats"});
  }

  if (const Node* seed = document.find("seed")) trial.seed = seed->as_count(0, 0x1p53);
  trial.cpus = read_quantity(document.find("cpus"));
  std::set<std::string> names;
  for (const Node& tenant : document.require("tenants").items()) {
    trial.tenants.push_back(reader.read(tenant));
    const std::string& name = trial.tenants.back().name;
    if (!names.insert(text::lower(name)).second) tenant.fail("two tenants are called " + text::quote(name));
  }
  trial.length = read_length(document, trial.tenants);
  if (const Node* hypervisor = document.find("hypervisor")) {
    Chosen<HypervisorType> chosen = reader.read_hypervisor(*hypervisor);
    const bool for_this_entry = entry.find("set") != nullptr && entry.require("set").find("hypervisor") != nullptr;
    if (trial.sharing == Sharing::elastic) {
      trial.hypervisor = std::move(chosen);
    } else if (for_this_entry) {
      hypervisor->fail(kNeedsElastic);
    }
  }
  return trial;
}

std::vector<Node> sharing_entries(const Node& document) {
  if (const Node* sharing = document.find("sharing")) return sharing->items();
  std::vector<Node> all;
  all.reserve(kSharingNames.size());
  for (const char* name : kSharingNames) all.push_back({Node::Kind::scalar, "sharing", name, document.place});
  return all;
}

Point read_point(Node document, std::vector<Node> values, TenantReader& reader) {
  vary(document, values, {"format", "name", "sweep"});
  Point point{.values = std::move(values), .repeats = 3};
  if (const Node* repeats = document.find("repeats")) point.repeats = static_cast<int>(repeats->as_count(1, 10'000));
  const std::vector<Node> entries = sharing_entries(document);
  set_field(document, "sharing", {});
  std::set<std::string> labels;
  for (const Node& entry : entries) {
    point.trials.push_back(read_trial(document, entry.spelled_out("mode"), reader));
    if (const std::string& label = point.trials.back().label; !labels.insert(label).second) {
      entry.fail(text::quote(label) + " is given twice; to run a mode twice, give each entry a 'label'");
    }
  }
  const Node* hypervisor = document.find("hypervisor");
  if (hypervisor != nullptr && std::ranges::count(point.trials, Sharing::elastic, &Trial::sharing) == 0) {
    hypervisor->fail(kNeedsElastic);
  }
  return point;
}

std::vector<Node> swept_values(const Node& field) {
  std::vector<Node> values = field.items();
  std::set<std::string> seen;
  for (const Node& value : values) {
    const auto number = text::to_number(value.text);
    if (!seen.insert(number ? fmt::format("{}", *number) : value.to_string()).second) {
      value.fail(fmt::format("{} is given twice for {}", text::quote(value.to_string()), text::quote(field.key)));
    }
  }
  return values;
}

/// Every combination of the swept values. The last field changes fastest.
std::vector<std::vector<Node>> combinations(const Node* sweep) {
  std::vector<std::vector<Node>> all(1);
  if (sweep == nullptr) return all;
  if (sweep->kind != Node::Kind::map) sweep->fail("'sweep' must map paths to lists of values");
  std::vector<std::vector<Node>> axes;
  std::size_t count = 1;
  for (const Node& field : sweep->children) {
    count *= axes.emplace_back(swept_values(field)).size();
    if (count > kMostPoints) field.fail(fmt::format("the sweep has more than {} points", kMostPoints));
  }
  all.resize(count);
  std::size_t stride = count;
  for (const std::vector<Node>& axis : axes) {
    stride /= axis.size();
    for (std::size_t i = 0; i < count; ++i) all[i].push_back(axis[i / stride % axis.size()]);
  }
  return all;
}

}  // namespace

std::string_view to_string(Sharing sharing) { return kSharingNames.at(static_cast<std::size_t>(sharing)); }

std::string Point::to_string() const {
  std::string text;
  for (const Node& value : values)
    text += fmt::format("{}{}={}", text.empty() ? "" : ", ", value.key, value.to_string());
  return text;
}

Scenario parse_scenario(Node document, const Catalog& catalog, const std::string& folder) {
  if (const Node* format = document.find("format"); format != nullptr && format->text != "1") {
    format->fail(fmt::format("this version of smlease reads format 1, not {}", text::quote(format->to_string())));
  }
  expect_scenario_keys(document);
  const Node* name = document.find("name");
  Scenario scenario{.name = name != nullptr ? read_name(*name) : "scenario", .document = document};

  TenantReader reader(catalog, folder);
  set_field(document, "sweep", {});
  std::size_t size = 0;
  for (std::vector<Node>& values : combinations(scenario.document.find("sweep"))) {
    const Point& point = scenario.points.emplace_back(read_point(document, std::move(values), reader));
    for (const Trial& trial : point.trials) size += trial.tenants.size();
    if (size > kMostTenantTrials) {
      document.fail(fmt::format("points times modes times tenants come to more than {}", kMostTenantTrials));
    }
  }
  return scenario;
}

Scenario read_scenario(const std::string& path, const Catalog& catalog, const std::vector<std::string>& overrides) {
  Node document = read_document(path);
  if (document.kind == Node::Kind::nothing) document.fail("the file is empty");
  const std::size_t slash = path.rfind('/');
  if (document.kind == Node::Kind::map) {
    const std::string file = path.substr(slash + 1);
    const Node stem{Node::Kind::scalar, "name", file.substr(0, file.find('.', 1)), document.place};
    if (document.find("name") == nullptr) set_field(document, "name", stem);
    for (const std::string& assignment : overrides) apply_override(document, assignment);
  }
  return parse_scenario(std::move(document), catalog, slash == std::string::npos ? "." : path.substr(0, slash));
}

}  // namespace smlease::experiments

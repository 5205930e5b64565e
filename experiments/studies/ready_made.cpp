#include <smlease/experiments/studies/ready_made.hpp>

#include <smlease/common/text.hpp>
#include <smlease/experiments/input/overrides.hpp>

#include <utility>

namespace smlease::experiments {
namespace {

constexpr const char* kServeBesideBatch =
#include "serve-beside-batch.yaml.inc"
    ;

constexpr std::size_t kMemoryForFullSize = std::size_t{4} << 30U;
constexpr std::size_t kCoresToSpareTwo = 8;

}  // namespace

Node builtin_scenario(const Machine& machine) {
  Node scenario = parse_document(kServeBesideBatch, "built-in scenario");
  apply_override(scenario, "repeats=1");
  std::vector<std::string> changes;
  if (machine.gpus.empty()) {
    changes = {"sharing=[shared, priority, green, fixed, elastic]", "seconds=3"};
    if (machine.cores.size() >= kCoresToSpareTwo) changes.push_back("cpus=" + std::to_string(machine.cores.size() - 2));
  } else if (machine.gpus[0].memory_bytes < kMemoryForFullSize || machine.gpus[0].sm_count < 64) {
    changes = {"serve.workload={kind: mlp, layers: 8, width: 2048, rows: 256}", "batch.workload={kind: gemm, n: 2048}"};
  }
  for (const std::string& change : changes) apply_override(scenario, change);
  return scenario;
}

Node workload_argument(const std::string& argument) {
  const std::string place = "--workload " + argument;
  if (argument.starts_with('{')) return parse_document(argument, place);
  const std::size_t colon = std::min(argument.find(':'), argument.size());
  Node kind{Node::Kind::scalar, "workload", argument.substr(0, colon), place};
  if (colon == argument.size()) return kind;
  Node workload = kind.spelled_out("kind");
  for (const std::string_view setting : text::words(std::string_view(argument).substr(colon + 1), ",")) {
    const auto sides = text::words(setting, "=");
    if (sides.size() != 2) workload.fail("expected a workload such as gemm:n=2048,k=64");
    const std::string name(text::trim(sides[0]));
    if (workload.find(name) != nullptr) workload.fail(text::quote(name) + " is given twice");
    workload.children.push_back({Node::Kind::scalar, name, std::string(sides[1]), place});
  }
  return workload;
}

void add_sweep(Node& scenario, const std::string& path, std::vector<Node> values) {
  reserve_field(scenario, path);
  if (scenario.find("sweep") == nullptr)
    set_field(scenario, "sweep", {.kind = Node::Kind::map, .place = scenario.place});
  Node& sweep = *scenario.find("sweep");
  if (!sweep.children.empty() && sweep.children[0].place != scenario.place) sweep.fail("this study has its own sweep");
  sweep.children.push_back(
      {.kind = Node::Kind::list, .key = path, .place = scenario.place, .children = std::move(values)});
}

}  // namespace smlease::experiments

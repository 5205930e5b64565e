#pragma once

#include <smlease/experiments/input/overrides.hpp>
#include <smlease/experiments/input/scenario.hpp>

#include <string>
#include <vector>

namespace smlease::experiments {

inline Scenario scenario_of(const std::string& yaml, const std::vector<std::string>& overrides = {},
                            const Catalog& catalog = {}) {
  Node document = parse_document(yaml, "s.yaml");
  for (const std::string& assignment : overrides) apply_override(document, assignment);
  return parse_scenario(document, catalog);
}

inline const std::string kServeBesideBatch = R"(name: serve-beside-batch
seconds: 2
sharing: [shared, priority, green, fixed, elastic]
tenants:
  - name: serve
    workload: {kind: mlp, layers: 32, width: 4096, rows: 512}
    arrivals: {kind: poisson, load: 0.2}
    lease: {cpus: 1, sms: 120, lends: true}
    priority: high
  - name: batch
    workload: {kind: gemm, n: 4096}
    lease: {cpus: 1, sms: 12, borrows: true}
)";

}  // namespace smlease::experiments

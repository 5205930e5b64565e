#include <smlease/experiments/studies/goal.hpp>

#include <smlease/common/error.hpp>
#include <smlease/common/text.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace smlease::experiments {
namespace {

constexpr double kUnmeasured = 1e9;  // Worse than any measured miss.

}  // namespace

Goal::Term Goal::figure(std::string_view name, const Trial& trial) {
  name = text::trim(name);
  const std::size_t dot = name.rfind('.');
  Term term{.name = std::string(name), .metric = metric_index(text::lower(name.substr(dot + 1)))};
  if (dot == std::string_view::npos) {
    if (kMetrics.at(term.metric).of_run) return term;
    throw UsageError(fmt::format("'{0}' belongs to a tenant: write {1}.{0}", name, trial.tenants.at(0).name));
  }
  std::vector<std::string> tenants;
  tenants.reserve(trial.tenants.size());
  for (const Tenant& tenant : trial.tenants) tenants.push_back(tenant.name);
  term.tenant = Node{Node::Kind::scalar, "tenant", term.name.substr(0, dot), term.name}.as_choice("tenant", tenants);
  if (kMetrics.at(term.metric).name == "deadlines_met" && !trial.tenants[term.tenant].deadline_us) {
    throw UsageError(fmt::format("{}: the tenant has no 'deadline_us'", name));
  }
  return term;
}

Goal::Goal(const std::string& objective, const std::vector<std::string>& requirements, const Trial& trial)
    : terms_{figure(objective, trial)} {
  const Metric::Better better = kMetrics.at(terms_[0].metric).better;
  if (better == Metric::Better::neither) throw UsageError(fmt::format("'{}' cannot be a goal", objective));
  terms_[0].sign = better == Metric::Better::lower ? 1 : -1;
  for (const std::string_view requirement : requirements) {
    const std::size_t relation = requirement.find_last_of("<>");
    const std::string_view rest = requirement.substr(relation + 1);
    const auto bound = text::to_number(rest.substr(rest.starts_with('=') ? 1 : 0));
    if (relation == std::string_view::npos || !bound || !std::isfinite(*bound)) {
      throw UsageError(fmt::format("--require {}: expected a bound such as 'serve.relative_p99<=1.25'",
                                   text::printable(requirement)));
    }
    Term& term = terms_.emplace_back(figure(requirement.substr(0, relation), trial));
    term.sign = requirement[relation] == '<' ? 1 : -1;
    term.bound = *bound;
  }
}

Score Goal::score(const std::vector<Summary>& tenants) const {
  Score score;
  // Among splits that saturate a tenant, the one that lets more of its requests through is nearer to working.
  for (const Summary& tenant : tenants) {
    if (tenant.saturated) score.violation += kUnmeasured / (1 + std::fmax(0, tenant["throughput"].mean)) + kUnmeasured;
  }
  const std::vector<double> measured = values(tenants);
  for (std::size_t i = 0; i < terms_.size(); ++i) {
    const Term& term = terms_[i];
    if (!std::isfinite(measured[i])) {
      score.violation += kUnmeasured;
    } else if (i == 0) {
      score.cost = term.sign * measured[i];
    } else {
      score.violation +=
          std::max(0.0, term.sign * (measured[i] - term.bound)) / (term.bound == 0 ? 1 : std::abs(term.bound));
    }
  }
  return score;
}

std::vector<std::string> Goal::names() const {
  std::vector<std::string> names;
  names.reserve(terms_.size());
  for (const Term& term : terms_) names.push_back(term.name);
  return names;
}

std::vector<double> Goal::values(const std::vector<Summary>& tenants) const {
  std::vector<double> values;
  values.reserve(terms_.size());
  for (const Term& term : terms_) values.push_back(tenants.at(term.tenant).values.at(term.metric).mean);
  return values;
}

}  // namespace smlease::experiments

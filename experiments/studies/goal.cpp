#include <smlease/experiments/studies/goal.hpp>

#include <smlease/common/error.hpp>
#include <smlease/common/text.hpp>
#include <smlease/experiments/results/table.hpp>
#include <smlease/experiments/studies/study.hpp>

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
  term.tenant = tenant_index(trial, term.name.substr(0, dot), term.name);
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
  for (std::size_t i = 0; i < terms_.size(); ++i) {
    const Term& term = terms_[i];
    const double measured = tenants.at(term.tenant).values.at(term.metric).mean;
    if (!std::isfinite(measured)) {
      score.violation += kUnmeasured;
    } else if (i == 0) {
      score.cost = term.sign * measured;
    } else {
      score.violation +=
          std::max(0.0, term.sign * (measured - term.bound)) / (term.bound == 0 ? 1 : std::abs(term.bound));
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

std::vector<std::string> Goal::figures(const std::vector<Summary>& tenants) const {
  std::vector<std::string> figures;
  figures.reserve(terms_.size());
  for (const Term& term : terms_) {
    const std::string figure = format_figure(tenants.at(term.tenant), term.metric);
    figures.push_back(figure.empty() ? "none" : figure);
  }
  return figures;
}

bool Goal::too_few_samples(const std::vector<Summary>& tenants) const {
  return std::ranges::any_of(terms_, [&](const Term& term) { return tenants.at(term.tenant).too_few.at(term.metric); });
}

}  // namespace smlease::experiments

#include <smlease/contexts/hypervisors/hypervisor.hpp>

#include <smlease/common/error.hpp>
#include <smlease/common/text.hpp>
#include <smlease/contexts/hypervisors/latency.hpp>
#include <smlease/contexts/hypervisors/splits.hpp>

#include <algorithm>
#include <array>
#include <cmath>

namespace smlease {
namespace {

// Models are not more exact than this, so a smaller gain is not worth a move.
constexpr double kWorthwhile = 0.02;

bool is_active(const Observation& context) { return context.unfinished > 0 || context.busy > 0; }

/// Gives the units that contexts leave unused to those that wait, and returns them as soon as their owner waits.
class Idle final : public Hypervisor {
 public:
  Split decide(const Situation& situation) override {
    const Split held = held_split(situation);
    if (homes_.empty()) homes_ = held;
    Situation narrowed = situation;
    bool any_waiting = false;
    bool recalled = false;
    for (std::size_t i = 0; i < held.size(); ++i) {
      Observation& context = narrowed.contexts[i];
      const int home = std::clamp(homes_[i], context.min, context.max);
      if (context.waiting) {
        context.min = home;
        any_waiting |= context.held < context.max;
        recalled |= context.held < home;
      } else {
        context.min = std::clamp(in_use(context, situation.resource), context.min, home);
      }
    }
    if (!any_waiting) return damper_.pass(held, held);
    const Split wanted = cheapest_split(narrowed, [&](std::size_t i, int units) {
      const Observation& context = narrowed.contexts[i];
      return context.waiting ? -context.weight * std::log1p(units) : 0;
    });
    return recalled && wanted != held ? damper_.force(held, wanted) : damper_.pass(held, wanted);
  }

 private:
  // A kernel spreads over all the SMs that it has, whereas a task takes one core.
  static int in_use(const Observation& context, Resource resource) {
    if (resource == Resource::sms) return context.busy > 0 ? context.held : 0;
    return static_cast<int>(std::ceil(context.busy * context.held - 0.05));
  }

  Split homes_;
  Damper damper_;
};

/// Makes the time until the last context has finished its submitted tasks as short as it can.
class FinishTogether final : public Hypervisor {
 public:
  Split decide(const Situation& situation) override {
    const Split held = held_split(situation);
    const auto& contexts = situation.contexts;
    const auto unknown = [](const Observation& context) { return context.unfinished > 0 && context.seconds.empty(); };
    if (std::ranges::any_of(contexts, unknown)) return damper_.pass(held, with_a_start_for_all(situation));

    const auto remaining = [&](std::size_t i, int units) {
      return contexts[i].unfinished == 0 ? 0 : static_cast<double>(contexts[i].unfinished) * contexts[i].seconds[units];
    };
    const auto makespan = [&](const Split& split) {
      double longest = 0;
      for (std::size_t i = 0; i < split.size(); ++i) longest = std::max(longest, remaining(i, split[i]));
      return longest;
    };
    double unit = 0;
    for (std::size_t i = 0; i < held.size(); ++i) unit = std::max(unit, remaining(i, situation.total));
    if (unit == 0) return damper_.pass(held, held);

    // A sum of high powers is ruled by its largest term, and still cares about the others.
    const Split best = cheapest_split(
        situation, [&](std::size_t i, int units) { return std::pow(std::min(remaining(i, units) / unit, 1e4), 64); });
    const auto wasteful = [](const Observation& context) { return !is_active(context) && context.held > context.min; };
    // Near the end, the counts of tasks are too coarse to steer by.
    const double least_gain = std::ranges::any_of(contexts, wasteful) ? 0 : situation.period / 2;
    const bool pays = makespan(best) < (1 - kWorthwhile) * makespan(held) - least_gain;
    return damper_.pass(held, pays ? best : held);
  }

 private:
  // A context without any unit would never be measured.
  static Split with_a_start_for_all(const Situation& situation) {
    const auto starved = [](const Observation& context) { return context.unfinished > 0 && context.held == 0; };
    if (std::ranges::none_of(situation.contexts, starved)) return held_split(situation);
    return cheapest_split(situation, [&](std::size_t i, int units) {
      return situation.contexts[i].unfinished > 0 ? -std::log1p(units) : 0;
    });
  }

  Damper damper_;
};

/// Maximises the weighted sum of the contexts' speeds, each relative to its speed on all the units.
class Throughput final : public Hypervisor {
 public:
  Split decide(const Situation& situation) override {
    Split held = held_split(situation);
    const auto& contexts = situation.contexts;
    const auto unknown = [](const Observation& context) { return is_active(context) && !context.scaling_known; };
    if (std::ranges::any_of(contexts, unknown) && std::ranges::count_if(contexts, is_active) > 1) {
      const auto timed = [](const Observation& c) { return !is_active(c) || c.held == 0 || !c.seconds.empty(); };
      if (!std::ranges::all_of(contexts, timed)) return held;
      if (probing_for_++ == 0) return probe(situation);
      if (probing_for_ < kLongestProbe) return held;
    }
    const SplitCost loss = [&](std::size_t i, int units) { return -contexts[i].weight * speed(contexts[i], units); };
    const Split best = cheapest_split(situation, loss);
    return damper_.pass(held, cost_of(best, loss) < (1 + kWorthwhile) * cost_of(held, loss) ? best : held);
  }

 private:
  static constexpr long kLongestProbe = 100;

  static double speed(const Observation& context, int units) {
    if (!is_active(context)) return 0;
    if (context.seconds.empty()) return static_cast<double>(units) / std::max(context.max, 1);
    const double possible = context.seconds.back() / context.seconds[units];
    if (context.waiting) return possible;
    // It is held back by its arrivals, so it needs only some headroom.
    return std::min(possible, 1.5 * context.busy * context.seconds.back() / context.seconds[context.held]);
  }

  // One size says nothing about scaling. Moving a third of the units between neighbours gives everyone a second.
  static Split probe(const Situation& situation) {
    const auto attempt = [&](std::size_t parity) {
      return cheapest_split(situation, [&](std::size_t i, int units) {
        const int held = situation.contexts[i].held;
        const double aim = held == 0 ? situation.total / 4.0 : held * (i % 2 == parity ? 4 : 2) / 3.0;
        return (units - aim) * (units - aim);
      });
    };
    const Split split = attempt(0);
    return split != held_split(situation) ? split : attempt(1);
  }

  long probing_for_ = 0;
  Damper damper_;
};

struct BuiltIn {
  const char* name;
  std::unique_ptr<Hypervisor> (*make)();
};

template <class Kind>
std::unique_ptr<Hypervisor> make() {
  return std::make_unique<Kind>();
}

constexpr std::array kBuiltIn{BuiltIn{"idle", make<Idle>}, BuiltIn{"finish_together", make<FinishTogether>},
                              BuiltIn{"throughput", make<Throughput>},
                              BuiltIn{"latency", make<detail::LatencyHypervisor>}};

}  // namespace

std::vector<std::string> hypervisor_names() {
  std::vector<std::string> names(kBuiltIn.size());
  std::ranges::transform(kBuiltIn, names.begin(), &BuiltIn::name);
  return names;
}

HypervisorFactory built_in_hypervisor(const std::string& name) {
  for (const BuiltIn& built_in : kBuiltIn) {
    if (name == built_in.name) return built_in.make;
  }
  throw UsageError(text::unknown("hypervisor", name, hypervisor_names()));
}

}  // namespace smlease

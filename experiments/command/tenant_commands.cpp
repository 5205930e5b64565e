#include <smlease/experiments/command/tenant_commands.hpp>

#include <smlease/common/table.hpp>
#include <smlease/drivers/tenants/programs.hpp>
#include <smlease/experiments/command/exit_status.hpp>

#include <fmt/format.h>
#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include <charconv>
#include <system_error>

namespace smlease::experiments {
namespace {

using detail::TenantStatus;

// As a shell's.
constexpr int kNotExecutable = 126;
constexpr int kNotFound = 127;

template <class Set>
Amount<Set> parse_amount(const std::string& option, std::string_view value) {
  const auto refuse = [&] {
    return UsageError(
        fmt::format("{} takes a count, 'all' or ranges such as 0-3,8, and not {}", option, text::quote(value)));
  };
  const auto number = [&](std::string_view digits) {
    std::uint16_t parsed = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), parsed);
    if (error != std::errc() || end != digits.end()) throw refuse();
    return int{parsed};
  };
  if (value == "all") return all;
  if (value.find_first_of("-,") == std::string_view::npos) return number(value);
  Set set;
  for (const std::string_view range : text::words(value, ",")) {
    const std::size_t dash = range.find('-');
    const int first = number(range.substr(0, dash));
    const int last = dash == std::string_view::npos ? first : number(range.substr(dash + 1));
    if (last < first) throw refuse();
    set = set | Set::range(first, last + 1);
  }
  if (set.empty()) throw refuse();
  return set;
}

void add_lease_options(CLI::App& app, detail::ProgramLease& lease) {
  const auto add = [&]<class Set>(const std::string& option, Amount<Set>& amount, const std::string& help) {
    const auto parse = [option, &amount](const std::string& value) { amount = parse_amount<Set>(option, value); };
    return app.add_option_function<std::string>(option, parse, help)->type_name("AMOUNT");
  };
  add("--cpus", lease.cpus, "Cores: a count, 'all' that are free, or ranges such as 0-3,8");
  CLI::Option* const sms = add("--sms", lease.sms, "SMs, likewise. A program gets the whole groups among them");
  app.add_option("--gpu", lease.gpu, "The GPU that --sms refers to")->check(CLI::NonNegativeNumber)->needs(sms);
}

std::string sms_of(const detail::Holdings& lease) {
  std::vector<std::string> parts;
  for (const auto& [uuid, sms] : lease.sms) {
    if (!sms.empty()) parts.push_back(fmt::format("{} of {:.12}", sms.to_string(), uuid));
  }
  return parts.empty() ? "none" : fmt::format("{}", fmt::join(parts, "; "));
}

int exec(CLI::App& app, int argc, char** argv) {
  detail::ProgramOptions options;
  double linger = 0;
  app.add_option("--name", options.name, "For ps and resize; by default the program's");
  add_lease_options(app, options.lease);
  CLI::Option* const lends = app.add_flag("--lends", options.lends, "Borrowers may use its lease while it is idle");
  CLI::Option* const borrows = app.add_flag("--borrows", options.borrows, "It also uses the leases of idle lenders");
  app.add_option("--borrow-priority", options.borrow_priority, "Higher goes first")->needs(borrows);
  app.add_option("--linger", linger, "Seconds of idleness before it lends; by default a share of its requests' length")
      ->check(CLI::Range(1e-6, 3600.0))
      ->needs(lends);
  app.add_flag("--mps", options.mps, "Use the GPU at the same time as other programs with --mps, through MPS");
  app.footer(
      "The program and its arguments come last, after --.\nExample: smlease exec --name train --borrows -- python "
      "train.py");

  // Nothing from the program's name on is read here.
  char** const end = argv + argc;
  char** const dashes = std::find(argv, end, std::string_view("--"));
  app.prefix_command();
  app.parse(static_cast<int>(dashes - argv), argv);
  std::vector<std::string> command = app.remaining();
  if (!command.empty() && command[0].starts_with('-')) throw CLI::ExtrasError({command[0]});
  command.insert(command.end(), command.empty() && dashes != end ? dashes + 1 : dashes, end);
  if (command.empty()) throw UsageError("exec needs a program, as in: smlease exec --cpus 2 -- ./solver input.dat");
  if (options.lends && !options.lease.cpus.named() && !options.lease.sms.named()) {
    throw UsageError("--lends needs something to lend: give --sms or --cpus");
  }
  options.linger = std::chrono::duration_cast<std::chrono::nanoseconds>(std::chrono::duration<double>(linger));
  try {
    detail::exec_program(options, command);
  } catch (const std::system_error& error) {
    return complain(error, error.code() == std::errc::no_such_file_or_directory ? kNotFound : kNotExecutable);
  }
}

int resize(CLI::App& app, int argc, char** argv) {
  std::string who;
  detail::ProgramLease lease;
  app.add_option("tenant", who, "Its name or process id")->required();
  add_lease_options(app, lease);
  app.footer("Example: smlease resize train --sms 16 --cpus 2");
  app.parse(argc, argv);
  if (!lease.cpus.named() && !lease.sms.named()) throw UsageError("resize needs --cpus or --sms");
  const detail::Tenant tenant = detail::resize_program(who, lease);
  fmt::print("{} has cores {} and SMs {}\n", tenant.title(), tenant.lease.cpus.to_string(), sms_of(tenant.lease));
  return kDone;
}

nlohmann::ordered_json to_json(const TenantStatus& status) {
  const detail::Tenant& tenant = status.tenant;
  auto sms = nlohmann::ordered_json::object();
  for (const auto& [uuid, set] : tenant.lease.sms) sms[uuid] = set.members();
  return {{"name", tenant.name},
          {"pid", tenant.pid},
          {"runtime", tenant.is_runtime},
          {"lends", tenant.lends},
          {"borrows", tenant.borrows},
          {"cpus", tenant.lease.cpus.members()},
          {"runs_on", status.runs_on.members()},
          {"sms", sms},
          {"loan", status.loan},
          {"launches", status.launches},
          {"held_back_seconds", status.held_back.count()},
          {"unsliced_seconds", status.unsliced.count()},
          {"escaped", status.escaped}};
}

Cells to_cells(const TenantStatus& status) {
  const detail::Tenant& tenant = status.tenant;
  const char* const role = tenant.lends     ? (tenant.borrows ? "lends, borrows" : "lends")
                           : tenant.borrows ? "borrows"
                                            : "";
  return {tenant.name,
          tenant.is_runtime ? "runtime" : role,
          tenant.lease.cpus.to_string(),
          sms_of(tenant.lease),
          std::to_string(tenant.pid),
          std::to_string(status.loan),
          std::to_string(status.launches),
          fmt::format("{:.2f} s", status.held_back.count()),
          fmt::format("{:.2f} s", status.unsliced.count()),
          std::to_string(status.escaped)};
}

int ps(CLI::App& app, int argc, char** argv) {
  bool json = false;
  app.add_flag("--json", json, "Print a list in JSON");
  app.footer("Example: smlease ps --json");
  app.parse(argc, argv);
  const std::vector<TenantStatus> tenants = detail::list_tenants();
  if (json) {
    auto list = nlohmann::ordered_json::array();
    for (const TenantStatus& status : tenants) list.push_back(to_json(status));
    fmt::print("{}\n", list.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
    return kDone;
  }
  std::vector<Cells> rows{
      {"name", "role", "cores", "SMs", "pid", "loan", "launches", "held back", "unsliced", "escaped"}};
  for (const TenantStatus& status : tenants) rows.push_back(to_cells(status));
  fmt::print("{}", tenants.empty() ? "No program holds a lease.\n" : format_table(rows, 4));
  return kDone;
}

}  // namespace

int run_tenant_command(int argc, char** argv) {
  const std::string name = argv[0];
  CLI::App app(kTenantCommands.at(name), "smlease " + name);
  try {
    return (name == "exec" ? exec : name == "resize" ? resize : ps)(app, argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kDone : kBadInput;
  }
}

}  // namespace smlease::experiments

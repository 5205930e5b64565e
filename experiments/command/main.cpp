#include <smlease/common/error.hpp>
#include <smlease/common/text.hpp>
#include <smlease/experiments/command/commands.hpp>
#include <smlease/experiments/command/tenant_commands.hpp>
#include <smlease/version.hpp>

#include <fmt/core.h>
#include <CLI/CLI.hpp>

#include <csignal>
#include <map>

namespace smlease::experiments {
namespace {

/// Unlike `CLI::Range`, it refuses NaN.
std::function<std::string(const std::string&)> between(double least, double most, const char* what) {
  return [=](const std::string& word) {
    const double value = text::to_number(word).value_or(-1);
    if (value >= least && value <= most) return std::string();
    return fmt::format("expected {} from {} to {}, not {}", what, least, most, text::quote(word));
  };
}

/// What follows `smlease` in the example that ends each command's help.
const std::map<std::string, std::string> kExamples{
    {"capacity", "capacity serve.yaml --percent 99"},
    {"check", "check serve.yaml --set serve.arrivals.load=0.4"},
    {"compare", "compare results/serve --labels green elastic"},
    {"info", "info --cpus 2"},
    {"list", "list --plugin ./libmine.so"},
    {"models", "models ~/.cache/smlease/models"},
    {"pairs", "pairs gemm bandwidth l2"},
    {"report", "report results/serve"},
    {"run", "run serve.yaml --set serve.arrivals.load=0.4 --out results/serve"},
    {"scale", "scale gemm:n=2048"},
    {"sweep", "sweep serve.yaml --out results/serve --slurm partition=gpu time=30"},
    {"tune", "tune serve.yaml --goal batch.throughput --require 'serve.relative_p99<=1.25'"},
};

/// The commands and their options.
class Parser {
 public:
  Parser() {
    app_.set_version_flag("--version", "smlease " SMLEASE_VERSION);
    app_.require_subcommand(0, 1);
    app_.footer("Example: smlease exec --sms all --lends -- python serve.py\nEach command has a --help of its own.");
    measuring(&app_);

    machine(add("info", "Show the cores, devices and SM groups", info_command));
    plugins(add("list", "Show the workloads, policies and hypervisors", list_command));
    add("models", "Show the performance models that programs have saved", models_command)
        ->add_option("folder", line_.file, "By default the user's cache")
        ->check(CLI::ExistingDirectory);
    scenario_file(reading(add("check", "Validate a scenario, and show its leases", check_command)))->required();
    scenario_file(measuring(add("run", "Run a scenario, or else the built-in one", run_command)));
    sweeping(add("sweep", "Run a scenario a point at a time, here or on Slurm", sweep_command));
    measuring(add("scale", "Time a workload on leases of growing size", scale_command))
        ->add_option("workload", line_.operands, "Such as gemm, or gemm:n=2048")
        ->expected(1)
        ->required();
    measuring(add("pairs", "Show which workloads slow which", pairs_command))
        ->add_option("workloads", line_.operands, "Such as gemm axpy:n=1000000");

    CLI::App* tune = measuring(add("tune", "Find the best fixed split for a goal", tune_command));
    scenario_file(tune)->required();
    tune->add_option("--goal", line_.tune.goal, "The figure to improve, such as batch.throughput")
        ->capture_default_str();
    repeatable(tune, "--require", line_.tune.requirements, "A bound, such as 'serve.relative_p99<=1.25'");
    tune->add_option("--mode", line_.tune.mode, "fixed or green")->capture_default_str();

    CLI::App* capacity = measuring(add("capacity", "Find the highest load that meets a deadline", capacity_command));
    scenario_file(capacity)->required();
    capacity->add_option("--tenant", line_.capacity.tenant, "Whose load to vary; by default the one with a deadline");
    capacity->add_option("--percent", line_.capacity.percent, "The share of requests that must be in time")
        ->check(between(1, 100, "a percentage"))
        ->capture_default_str();
    capacity->add_option("--precision", line_.capacity.precision, "How closely to find the load")
        ->check(between(0.001, 0.5, "a load"))
        ->capture_default_str();

    CLI::App* compare =
        add("compare", "Show what differs between two results or labels, beyond noise", compare_command);
    compare->add_option("results", line_.operands, "Two folders or results.json files")->expected(1, 2)->required();
    compare->add_option("--labels", line_.labels, "Compare these two labels of one result")
        ->expected(2)
        ->allow_extra_args(false);
    compare->add_option("--threshold", line_.threshold_percent, "Ignore changes below this percentage")
        ->check(between(0, 1e6, "a percentage"))
        ->capture_default_str();
    for (const auto& [name, help] : kTenantCommands) add(name, help, nullptr);  // Only for the help.
    add("report", "Draw a folder's report again", report_command)
        ->add_option("folder", line_.file, "The results of a run")
        ->required();
  }

  int run(int argc, char** argv) {
    try {
      refuse_unknown_command(argc > 1 ? argv[1] : "-");
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() != 0) refuse_unknown_option();
      return app_.exit(error) == 0 ? kDone : kBadInput;
    }
    const auto chosen = app_.get_subcommands();
    const Command command = commands_.at(chosen.empty() ? "run" : chosen[0]->get_name());
    if (command == nullptr) throw UsageError(chosen[0]->get_name() + " must be the first word after smlease");
    return command(line_);
  }

 private:
  using Command = int (*)(const CommandLine&);

  CLI::App* add(const std::string& name, const std::string& help, Command command) {
    commands_[name] = command;
    CLI::App* const added = app_.add_subcommand(name, help);
    if (command != nullptr) added->footer("Example: smlease " + kExamples.at(name));
    return added;
  }

  void refuse_unknown_command(const std::string& word) const {
    if (word.starts_with('-') || commands_.contains(word)) return;
    std::vector<std::string> names;
    names.reserve(commands_.size());
    for (const auto& [name, command] : commands_) names.push_back(name);
    throw UsageError(text::unknown("command", word, names));
  }

  void refuse_unknown_option() const {
    const auto chosen = app_.get_subcommands();
    std::vector<std::string> names;
    for (const CLI::Option* option : (chosen.empty() ? &app_ : chosen[0])->get_options()) {
      if (option->nonpositional() && !option->get_group().empty()) names.push_back(option->get_name());
    }
    for (const std::string& word : app_.remaining(true)) {
      if (word.starts_with('-') && word != "--")
        throw UsageError(text::unknown("option", word.substr(0, word.find('=')), names));
    }
  }

  static CLI::App* repeatable(CLI::App* command, const std::string& name, std::vector<std::string>& values,
                              const std::string& help) {
    // One value at a time, so that a list in brackets is not split and the next operand is not taken.
    command->add_option(name, help)->type_name("TEXT")->take_all()->each([&values](const std::string& value) {
      values.push_back(value);
    });
    return command;
  }

  CLI::Option* scenario_file(CLI::App* command) {
    return command->add_option("file", line_.file, "A scenario, in YAML");
  }

  CLI::App* plugins(CLI::App* command) {
    return repeatable(command, "--plugin", line_.folder.plugins, "A library of workloads, policies or hypervisors");
  }

  CLI::App* machine(CLI::App* command) {
    command->add_option("--cpus", line_.cpus, "Use this many cores")->check(CLI::PositiveNumber);
    command->add_option("--gpus", line_.gpus, "Use this many GPUs")->check(CLI::NonNegativeNumber);
    return command;
  }

  CLI::App* reading(CLI::App* command) {
    return repeatable(plugins(machine(command)), "--set", line_.overrides,
                      "Change a field, as in serve.arrivals.load=0.4");
  }

  CLI::App* measuring(CLI::App* command) {
    command->add_option("-o,--out", line_.folder.path, "The folder for the results; by default a new one in results/");
    command->add_flag("--overwrite", line_.folder.overwrite, "Discard the results that the folder holds");
    command->add_flag("--trace", line_.folder.trace, "Also write a Perfetto trace and the task graph");
    command->add_flag("--no-report", line_.no_report, "Do not draw report.html");
    return reading(command);
  }

  void sweeping(CLI::App* command) {
    scenario_file(measuring(command))->required();
    command->remove_option(command->get_option("--trace"));
    command->add_option("--retries", line_.retries, "Try a point that fails this many times more")
        ->check(CLI::NonNegativeNumber)
        ->capture_default_str();
    const auto on_slurm = [this](const std::vector<std::string>& settings) { line_.slurm = settings; };
    command
        ->add_option_function<std::vector<std::string>>(
            "--slurm", on_slurm, "As a job array, with options for sbatch such as partition=gpu time=30")
        ->expected(0, -1);
    command->add_option("--point", line_.point)->group("");
  }

  CLI::App app_{
      "Shares cores and GPUs between programs, and measures what that costs.\n"
      "With no command, it runs a built-in experiment.",
      "smlease"};
  CommandLine line_;
  std::map<std::string, Command> commands_;
};

}  // namespace
}  // namespace smlease::experiments

int main(int argc, char** argv) {
  using namespace smlease::experiments;
  std::signal(SIGXFSZ, SIG_IGN);  // A write beyond `ulimit -f` then fails as on a full disk.
  return run_command_line([&] { return Parser().run(argc, argv); });
}

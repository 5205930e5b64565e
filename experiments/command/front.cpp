// The `smlease` command.
#include <smlease/experiments/command/exit_status.hpp>
#include <smlease/experiments/command/tenant_commands.hpp>
#include <smlease/partition/domain/interposer_links.hpp>

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

int main(int argc, char** argv) {
  using namespace smlease::experiments;
  return run_command_line([&] {
    if (argc > 1 && kTenantCommands.contains(argv[1])) return run_tenant_command(argc - 1, argv + 1);
    const auto program = std::filesystem::read_symlink("/proc/self/exe").replace_filename("smlease-experiments");
    try {
      smlease::detail::put_interposer_first();  // That program links cuBLAS, which loads the driver before `main`.
    } catch (const std::exception&) {
      // Experiments run without it too.
    }
    execv(program.c_str(), argv);
    throw std::system_error(errno, std::generic_category(), "cannot start " + program.string());
  });
}

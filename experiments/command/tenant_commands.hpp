#pragma once

#include <map>
#include <string>

namespace smlease::experiments {

/// The commands that `smlease` carries out itself, with their lines of help. It hands all others to a second program,
/// whose libraries take too long to load for a command that starts other programs.
inline const std::map<std::string, std::string> kTenantCommands{
    {"exec", "Run any program under a lease of cores and SMs"},
    {"ps", "Show the programs and runtimes that hold leases"},
    {"resize", "Change a running program's lease"}};

/// Carries out one of those. `argv[0]` is its name.
int run_tenant_command(int argc, char** argv);

}  // namespace smlease::experiments

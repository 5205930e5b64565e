#include <smlease/experiments/run/unleased_time.hpp>

#include <smlease/common/threading/start_thread.hpp>
#include <smlease/drivers/cpu/affinity.hpp>

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace smlease::experiments {
namespace {

constexpr double kNotableCores = 0.05;

// Linux counts in ticks of 10 ms, so a thread that has hardly run may show one in each of its two times.
constexpr double kNotableSeconds = 0.025;

/// The processor time so far of each thread that is neither the runtime's nor the caller.
std::map<int, double> foreign_thread_seconds() {
  constexpr int kFieldsBeforeTimes = 11;  // After the name, in proc_pid_stat(5).
  std::map<int, double> seconds;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/task")) {
    const int thread = std::stoi(entry.path().filename());
    std::string line;
    if (thread == gettid() || !std::getline(std::ifstream(entry.path() / "stat"), line, '\0')) continue;
    const std::size_t name_begin = line.find('(') + 1;
    const std::size_t name_end = line.rfind(')');
    if (line.substr(name_begin, name_end - name_begin) == detail::own_thread_name(thread)) continue;
    std::istringstream fields(line.substr(name_end + 1));
    std::string skipped;
    for (int i = 0; i < kFieldsBeforeTimes; ++i) fields >> skipped;
    double user = 0;
    double system = 0;
    fields >> user >> system;
    seconds[thread] = (user + system) / static_cast<double>(sysconf(_SC_CLK_TCK));
  }
  return seconds;
}

}  // namespace

UnleasedTime::UnleasedTime() : seconds_before_(foreign_thread_seconds()) {}

double UnleasedTime::seconds(const std::vector<CpuSet>& leases) const {
  double sum = 0;
  for (const auto& [thread, seconds] : foreign_thread_seconds()) {
    const CpuSet affinity = detail::thread_affinity(thread);
    if (std::ranges::any_of(leases, [&](const CpuSet& lease) { return lease.contains(affinity); })) continue;
    const auto before = seconds_before_.find(thread);
    sum += seconds - (before == seconds_before_.end() ? 0 : before->second);
  }
  return sum;
}

std::optional<std::string> UnleasedTime::caveat(const std::vector<CpuSet>& leases) const {
  const double used = seconds(leases);
  const double cores = used / std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  if (used < kNotableSeconds || cores < kNotableCores) return std::nullopt;
  return fmt::format("threads that no lease holds, such as a library's own pool, used {:.2f} cores", cores);
}

}  // namespace smlease::experiments

#include <smlease/drivers/cpu/affinity.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>
#include <link.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <system_error>

extern "C" const ElfW(Ehdr) __ehdr_start;  // The linker's name for this library's ELF header.

namespace smlease::detail {
namespace {

constexpr int kMaskWordBits = 64;

// Linux has at most 8192 CPUs. The words beyond give the mask a size that no other caller uses, and by which the filter
// knows this file's calls.
using AffinityMask = std::array<std::uint64_t, 8192 / kMaskWordBits + 3>;

}  // namespace

CpuSet thread_affinity(pid_t thread) {
  AffinityMask mask{};
  const long bytes = syscall(SYS_sched_getaffinity, thread, sizeof mask, mask.data());
  CpuSet cores;
  for (int word = 0; word < bytes / long{sizeof mask[0]}; ++word) {
    for (std::uint64_t bits = mask[word]; bits != 0; bits &= bits - 1) {
      cores.insert(word * kMaskWordBits + std::countr_zero(bits));
    }
  }
  return cores;
}

void set_thread_affinity(const CpuSet& cores, pid_t thread) {
  AffinityMask mask{};
  for (const int core : cores) mask.at(core / kMaskWordBits) |= std::uint64_t{1} << (core % kMaskWordBits);
  if (syscall(SYS_sched_setaffinity, thread, sizeof mask, mask.data()) == 0) return;
  const std::string cause = std::generic_category().message(errno);
  throw ResourceError(fmt::format("cannot pin a thread to cores {}: {}", cores.to_string(), cause));
}

void ignore_other_affinity_calls() {
  static_assert(std::endian::native == std::endian::little && sizeof(long) == sizeof(std::uint64_t));
  // Linux refuses an empty mask, so this succeeds only under a filter that the thread has inherited.
  const std::uint64_t no_cores = 0;
  if (syscall(SYS_sched_setaffinity, 0, sizeof no_cores, &no_cores) == 0) return;

  const std::uint32_t architecture = __ehdr_start.e_machine | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE;
  // A jump skips as many instructions as its third number says if the values are equal, or else as its fourth.
  std::array<sock_filter, 8> code{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, architecture, 0, 5),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sched_setaffinity, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[1])),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, sizeof(AffinityMask), 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO),  // With an errno of 0, the call returns 0.
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program{code.size(), code.data()};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  // Without the flag, Linux before 5.16 slows the thread down with mitigations that are meant for sandboxes.
  syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program);
}

}  // namespace smlease::detail

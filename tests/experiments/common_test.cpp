#include <smlease/common/atomic_file.hpp>
#include <smlease/common/error.hpp>
#include <smlease/common/process.hpp>
#include <smlease/common/quantile.hpp>
#include <smlease/kernels/support/text_file.hpp>

#include <gmock/gmock.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <filesystem>

namespace smlease {
namespace {

using namespace std::chrono_literals;

TEST(Quantiles, AreThoseOfNumPy) {
  EXPECT_EQ(median({4, 1, 3, 2}), 2.5);
  EXPECT_EQ(quantile({30, 10, 50, 20, 40}, 0), 10);
  EXPECT_DOUBLE_EQ(quantile({30, 10, 50, 20, 40}, 0.9), 46);
  EXPECT_EQ(quantile({30, 10, 50, 20, 40}, 1), 50);
  EXPECT_TRUE(std::isnan(median({})));
}

TEST(AtomicFiles, LeaveTheOldContentsUntilTheyAreCommitted) {
  const std::filesystem::path folder = ::testing::TempDir() + "smlease-atomic-" + std::to_string(getpid());
  std::filesystem::create_directory(folder);
  AtomicFile(folder / "a").write("old").commit();
  AtomicFile(folder / "a").write("abandoned");
  EXPECT_EQ(text::read_file(folder / "a", 100), "old");
  EXPECT_THROW(AtomicFile(folder / "missing/a"), Error);
  EXPECT_EQ(std::filesystem::remove_all(folder), 2) << "a draft was left";
}

TEST(Processes, GetTheirArgumentsAndEnvironmentAsTheyAre) {
  const std::string script = R"(test "$0" = '$x; *' && test "$ADDED" = 'a b' && test -z "$HOME" && exit 7)";
  const ProcessOptions options{.arguments = {"sh", "-c", script, "$x; *"},
                               .environment = {{"ADDED", "a b"}, {"HOME", std::nullopt}}};
  EXPECT_EQ(run_process(options).code, 7);
  EXPECT_THROW(run_process({.arguments = {"/nowhere/program"}}), std::system_error);
}

TEST(Processes, CanBeSignalledAndEndWithTheirOwner) {
  Process sleeper({.arguments = {"sleep", "100"}, .own_session = true});
  EXPECT_EQ(sleeper.wait_for(1ms), std::nullopt);
  sleeper.signal(SIGKILL);
  EXPECT_EQ(sleeper.wait().code, 128 + SIGKILL);
  const pid_t dropped = Process({.arguments = {"sleep", "100"}}).id();
  EXPECT_NE(kill(dropped, 0), 0);
}

}  // namespace
}  // namespace smlease

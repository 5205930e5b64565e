// Small programs that between them make every call of the driver interface, and are run with each call failing in turn.
#include "faults/sweep.hpp"
#include "interfaces/rig.hpp"

#include <smlease/contexts/held_stream.hpp>

#include <gmock/gmock.h>

#include <map>

namespace smlease::testing {
namespace {

using Ints = std::vector<int>;

// Adds one as a marked kernel, which must keep to the allowed SMs.
const Codelet<SmSet, VectorView<int>>& marked_increment() {
  static const Codelet codelet{"marked increment", on_cuda([](CudaTask& t, const SmSet& allowed, VectorView<int> x) {
                                 as_fake(t.queue()).enqueue_marked([=](const SmSet& sms) {
                                   EXPECT_TRUE(allowed.contains(sms)) << sms.to_string();
                                   increment(x);
                                 });
                               })};
  return codelet;
}

void pass_between_devices(Trial& trial) {
  const Context gpu = trial.runtime().context({.sms = 16});
  const Context opencl = trial.runtime().context({.opencl = 1});
  const Context cpu = trial.runtime().context({.cpus = 1});
  Ints values{0, 10};
  {
    const auto x = trial.runtime().vector(std::span{values});
    prefetch(x, trial.runtime().gpu_memory());
    for (const Context& context : {gpu, gpu, opencl, cpu}) run(context, increment, read_write(x));
    trial.expect(x, {4, 14});
    run(opencl, increment, read_write(x));
  }
  trial.expect_at_home(values, {5, 15});
}

void evict_under_a_cap(Trial& trial) {
  trial.runtime().gpu_memory().set_cap(2 * sizeof(int));
  const Context gpu = trial.runtime().context({.sms = 16});
  Ints values{10, 20, 30};
  {
    std::vector<Vector<int>> handles;
    for (int& value : values) handles.push_back(trial.runtime().vector(std::span{&value, 1}));
    for (const int i : {0, 1, 2, 0}) run(gpu, increment, read_write(handles[i]));
    trial.expect(handles[1], {21});
  }
  trial.expect_at_home(values, {12, 21, 31});
}

void cut_and_join_parts(Trial& trial) {
  const Context gpu = trial.runtime().context({.sms = 16});
  Ints values{0, 10};
  {
    const auto whole = trial.runtime().vector(std::span{values});
    const auto parts = split(whole, blocks(2));
    run(gpu, increment, read_write(whole));
    for (const auto& part : parts) run(gpu, increment, read_write(part));
    trial.expect(whole, {2, 12});
    run(gpu, increment, read_write(parts[1]));
    trial.expect(parts[0], {2});
  }
  trial.expect_at_home(values, {2, 13});
}

void reduce_and_commute(Trial& trial) {
  const Context gpu = trial.runtime().context({.sms = 16});
  const Context opencl = trial.runtime().context({.opencl = 1});
  for (const bool reproducible : {false, true}) {
    Ints values{100};
    const auto x = trial.runtime().vector(std::span{values});
    set_reducer(
        x, {fill_with(0), [](VectorView<int> sum, VectorView<const int> share) { sum[0] += share[0]; }, reproducible});
    run(reproducible ? opencl : gpu, increment, reduce(x));
    run(gpu, increment, commute(x));
    trial.expect(x, {102});
  }
}

void convert_formats(Trial& trial) {
  using Negated = Multiformat<Vector<int>, Vector<int>>;
  const auto negate = [](VectorView<const int> from, VectorView<int> to) { to[0] = -from[0]; };
  const Context gpu = trial.runtime().context({.sms = 16});
  Ints values{10};
  run(
      gpu, [](Negated::View x) { increment(x.device()); },
      read_write(trial.runtime().multiformat<Vector<int>, Vector<int>>(
          {Vector<int>::layout(values.data(), 1), Vector<int>::layout(nullptr, 1), negate, negate})));
  trial.expect_at_home(values, {9});
}

// Nothing but the pattern goes to the device, so no other copy can give a failure away.
void write_over_a_fixed_pattern(Trial& trial) {
  const Context gpu = trial.runtime().context({.sms = 16});
  const Ints columns{1, 0};
  const Ints offsets{0, 1, 2};
  Ints values{7, 7};
  run(
      gpu, [](CsrView<int> a) { std::ranges::copy(a.columns(), a.values().begin()); },
      write(trial.runtime().csr(2, 2, std::span{values}, std::span{columns}, std::span{offsets})));
  trial.expect_at_home(values, columns);
}

void use_the_applications_device_memory(Trial& trial) {
  const std::shared_ptr<void> memory(trial.gpu().allocate(sizeof(int)),
                                     [&](void* base) { trial.gpu().release(base, sizeof(int)); });
  auto* const home = static_cast<int*>(memory.get());
  *home = 5;
  // The context has closed before anything waits.
  run(trial.runtime().context({.cpus = 1}), increment,
      read_write(trial.runtime().gpu_memory().vector(std::span{home, 1})));
  trial.expect_at_home({*home}, {6});
}

void mix_kernels_with_scratch(Trial& trial) {
  const Codelet mix{"mix", on_cuda([](CudaTask& t, VectorView<int> x, VectorView<int> spare) {
                      auto* const room = static_cast<int*>(t.scratch(sizeof(int)));
                      as_fake(t.queue()).enqueue_marked([=](const SmSet&) { *room = x[0] + 1; });
                      as_fake(t.queue()).enqueue_library([=](const SmSet&) { spare[0] = *room * 2; });
                      as_fake(t.queue()).enqueue_marked([=](const SmSet&) { x[0] = spare[0] + 3; });
                    })};
  const Context gpu = trial.runtime().context({.sms = 16});
  Ints values{1};
  const auto x = trial.runtime().vector(std::span{values});
  for (int i = 0; i < 2; ++i) gpu.submit(mix, read_write(x), scratch(x));
  trial.expect(x, {19});
}

void lend_and_take_back(Trial& trial) {
  const Context lender = trial.runtime().context({.sms = 16, .lends = true, .linger = 0ns});
  const Context borrower = trial.runtime().context({.borrows = true});
  const auto x = trial.runtime().vector<int>(1);
  acquire(write(x))[0] = 0;
  for (const Context& context : {borrower, lender, borrower})
    context.submit(marked_increment(), SmSet::range(0, 16), read_write(x));
  trial.expect(x, {3});
  static_cast<void>(borrower.stats());
}

// The lease shrinks to nothing under a kernel, and comes back on other SMs.
void resize_under_kernels(Trial& trial) {
  const Context gpu = trial.runtime().context({.sms = SmSet::range(0, 16)});
  const auto x = trial.runtime().vector<int>(1);
  acquire(write(x))[0] = 0;
  FakeDevice& device = as_fake(trial.gpu());
  gpu.submit(marked_increment(), SmSet::range(0, 16), read_write(x));
  trial.expect(x, {1});

  const std::size_t launches = device.counts().launches;
  device.hold();
  const Task parked = gpu.submit(marked(), [](const SmSet&) {});
  ASSERT_TRUE(eventually([&] { return parked.done() || device.counts().launches > launches; }));
  const Change emptied = gpu.resize({.sms = 0});
  device.resume();
  emptied.wait();
  gpu.resize({.sms = SmSet::range(16, 24)}).wait();
  gpu.submit(marked_increment(), SmSet::range(16, 24), read_write(x));
  trial.expect(x, {2});
  trial.succeeds([&] { parked.wait(); });
}

// Each has work, and gets its new SMs only when the other has left them.
void swap_leases(Trial& trial) {
  const std::array halves{SmSet::range(0, 16), SmSet::range(16, 32)};
  const std::array contexts{trial.runtime().context({.sms = halves[0]}), trial.runtime().context({.sms = halves[1]})};
  Ints values{0, 10};
  {
    const auto parts = split(trial.runtime().vector(std::span{values}), blocks(2));
    for (int i = 0; i < 4; ++i)
      contexts[i % 2].submit(marked_increment(), halves[0] | halves[1], commute(parts[i % 2]));
    trial.succeeds([&] { contexts[0].submit({.priority = 1}, marked(), [](const SmSet&) {}).wait(); });
    trial.runtime().resize({{contexts[0], {.sms = halves[1]}}, {contexts[1], {.sms = halves[0]}}}).wait();
    for (int i = 0; i < 2; ++i) contexts[i].submit(marked_increment(), halves[1 - i], read_write(parts[i]));
  }
  trial.expect_at_home(values, {3, 13});
}

void nest_and_inherit(Trial& trial) {
  const Context heir = trial.runtime().context({});
  const auto x = trial.runtime().vector<int>(1);
  acquire(write(x))[0] = 0;
  {
    const Context outer = trial.runtime().context({.sms = SmSet::range(0, 16)});
    const Context inner = outer.context({.sms = 8});
    outer.set_heir(heir);
    for (const Context& context : {inner, heir}) context.submit(marked_increment(), SmSet::range(0, 16), read_write(x));
  }
  trial.expect(x, {2});
}

void launch_on_a_stream(Trial& trial) {
  int value = 0;
  const Context gpu = trial.runtime().context({.sms = 16, .lends = true});
  HeldStream stream = gpu.stream();
  const auto launch = [&](Queue& queue) { as_fake(queue).enqueue_library([&](const SmSet&) { ++value; }); };
  stream.with_queue(launch);
  stream.wait();
  EXPECT_EQ(value, 1);
  stream.with_queue(launch);
  stream.end();
  stream.wait();
  EXPECT_EQ(value, 2);
}

void drop_a_handle_in_a_task(Trial& trial) {
  const Context gpu = trial.runtime().context({.sms = 16});
  const Context cpu = trial.runtime().context({.cpus = 1});
  Ints values{1};
  Gate gate;
  {
    const auto x = trial.runtime().vector(std::span{values});
    run(gpu, increment, read_write(x));
    cpu.submit(call(), [x, &gate] { gate.pass(); });
  }
  gate.open();
  trial.expect_at_home(values, {2});
}

void shut_down_without_waiting(Trial& trial) {
  Ints values{0, 10};
  {
    const Context gpu = trial.runtime().context({.sms = 16});
    const auto parts = split(trial.runtime().vector(std::span{values}), blocks(2));
    trial.let_go();
    for (const auto& part : parts) run(gpu, increment, read_write(part));
  }
  trial.expect_after_shutdown(values, {1, 11});
}

const std::map<std::string, SweptProgram> kSweptPrograms{{"PassBetweenDevices", pass_between_devices},
                                                         {"EvictUnderACap", evict_under_a_cap},
                                                         {"CutAndJoinParts", cut_and_join_parts},
                                                         {"ReduceAndCommute", reduce_and_commute},
                                                         {"ConvertFormats", convert_formats},
                                                         {"WriteOverAFixedPattern", write_over_a_fixed_pattern},
                                                         {"UseDeviceMemory", use_the_applications_device_memory},
                                                         {"MixKernelsWithScratch", mix_kernels_with_scratch},
                                                         {"LendAndTakeBack", lend_and_take_back},
                                                         {"ResizeUnderKernels", resize_under_kernels},
                                                         {"SwapLeases", swap_leases},
                                                         {"NestAndInherit", nest_and_inherit},
                                                         {"LaunchOnAStream", launch_on_a_stream},
                                                         {"DropAHandleInATask", drop_a_handle_in_a_task},
                                                         {"ShutDownWithoutWaiting", shut_down_without_waiting}};

using AFailureAtEachCall = ::testing::TestWithParam<std::string>;

TEST_P(AFailureAtEachCall, GivesTheErrorOrTheRightResultAndLeavesNothing) {
  sweep_failures(kSweptPrograms.at(GetParam()));
}

std::vector<std::string> swept_names() {
  std::vector<std::string> names;
  names.reserve(kSweptPrograms.size());
  for (const auto& [name, program] : kSweptPrograms) names.push_back(name);
  return names;
}

INSTANTIATE_TEST_SUITE_P(, AFailureAtEachCall, ::testing::ValuesIn(swept_names()),
                         [](const auto& program) { return program.param; });

TEST(SweptPrograms, MakeEveryCallBetweenThem) {
  std::array<int, kOperations> sums{};
  for (const auto& [name, program] : kSweptPrograms) {
    std::ranges::transform(sums, count_calls(program), sums.begin(), std::plus());
  }
  EXPECT_THAT(sums, ::testing::Each(::testing::Gt(0)));
}

}  // namespace
}  // namespace smlease::testing

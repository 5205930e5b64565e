// smlease beside the rest of a program: its graph captures, and MPS. with_mps.sh runs these under a daemon too.
#include "gpu_fixture.hpp"

#include <smlease/partition/cuda/driver_api.hpp>
#include <smlease/smlease.hpp>

#include <gmock/gmock.h>

#include <functional>
#include <thread>

namespace smlease::testing {
namespace {

class Neighbours : public GpuTest {
 protected:
  /// Runs `action` on another thread, which has CUDA's primary context current, while this one captures a graph.
  static void expect_capture_survives(const char* what, const std::function<void()>& action) {
    const Values scratch(1);
    cudaStream_t stream = nullptr;
    cudaGraph_t graph = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    check(cudaMemsetAsync(scratch.data(), 0, sizeof(unsigned), stream));
    std::thread([&] {
      check(cudaSetDevice(0));
      EXPECT_NO_THROW(action()) << what;
    }).join();
    EXPECT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess) << what;
    if (graph != nullptr) cudaGraphDestroy(graph);
    cudaStreamDestroy(stream);
    cudaGetLastError();
  }
};

TEST_F(Neighbours, KeepTheirCaptureWhileLeasesAndLanesWork) {
  const Recording recording(10'000);
  std::optional<GpuLease> lease;
  expect_capture_survives("a first lease", [&] { lease.emplace(gpu(), gpu().groups().front()); });
  for (const KernelForm form : {KernelForm::direct, KernelForm::workers}) {
    expect_capture_survives("a lane", [&] {
      Lane lane(*lease, {.form = form});
      lane.launch(recording.call());
      const Epoch epoch = lease->resize(gpu().groups()[form == KernelForm::direct ? 1 : 2]);
      EXPECT_TRUE(eventually([&] { return lease->vacated(epoch); }));
      lane.wait();
      static_cast<void>(lease->counters());
    });
  }
  EXPECT_TRUE(recording.each_ran(2));
}

TEST_F(Neighbours, KeepTheirCaptureWhileContextsWork) {
  const Runtime runtime({.gpus = 1, .opencl = 0});
  const int group = gpu().groups().front().size();
  const Context context = runtime.context({.sms = 2 * group});
  const Values scratch(1 << 24);
  expect_capture_survives("a resize", [&] { context.resize({.sms = group}).wait(); });
  expect_capture_survives("a new context", [&] { const Context other = runtime.context({.sms = group}); });
  expect_capture_survives("a stream", [&] {
    HeldStream held = context.stream();
    check(cudaMemsetAsync(scratch.data(), 0, sizeof(unsigned) << 24, held.get()));
    held.end();
    held.wait();
  });
}

// This needs no `%smid`, so it also holds under MPS.
TEST_F(Neighbours, OnFullSmsHoldUpOnlyTheLaunchesThatAreLeasedThere) {
  const std::vector<SmSet>& groups = gpu().groups();
  const SmSet full = groups[1] | groups[2];
  const SmSet part = groups[2].lowest(3);
  GpuLease held(gpu(), full);
  GpuLease lease(gpu(), {});
  for (const KernelForm form : {KernelForm::direct, KernelForm::workers}) {
    for (const SmSet& sms : {groups[0], groups[3].lowest(3), groups[3] | groups[4], groups[1], part, full}) {
      if (is_under_mps() && gpu().library_sms(sms).empty()) continue;
      SCOPED_TRACE(sms.to_string());
      const Recording recording(20 * blocks_to_fill(sms));
      const Values arrived(1);
      const Flags release;
      lease.resize(sms);
      Lane lane(lease, {.form = form});
      const GpuStream stream = gpu().make_stream(held.sms());
      const int squatters = blocks_to_fill(gpu().library_sms(full));
      ASSERT_EQ(gpu().library_sms(full), full);
      probes::squat(squatters, stream.get(), arrived.data(), release.data());
      EXPECT_TRUE(eventually([&] { return std::cmp_equal(arrived.read()[0], squatters); }));

      lane.launch(recording.call(20'000));
      const auto limit = std::chrono::milliseconds(full.contains(sms) ? 10 : 3000);
      EXPECT_NE(eventually([&] { return lane.poll() == 1; }, limit), full.contains(sms));
      EXPECT_TRUE(recording.each_ran(full.contains(sms) ? 0 : 1));
      release.set();
      lane.wait();
      EXPECT_TRUE(recording.each_ran(1));
      EXPECT_LE(recording.sm_count(), sms.size());
      check(cudaStreamSynchronize(stream.get()));
    }
  }
}

TEST_F(Neighbours, InOneRuntimeRunMarkedUnmarkedAndLibraryKernelsOnTheirLeases) {
  const Runtime runtime({.gpus = 1, .opencl = 0});
  const int sms = 2 * gpu().groups().front().size();
  const Context other = runtime.context({.sms = sms});
  const Context context = runtime.context({.sms = sms});
  const Recording marked(20 * blocks_to_fill(SmSet::range(0, sms)));
  const Recording unmarked(20 * blocks_to_fill(SmSet::range(0, sms)));
  const Recording library(20 * blocks_to_fill(SmSet::range(0, sms)));
  const Codelet<> launch{"launch", on_cuda([&](CudaTask& task) {
                           task.cuda().launch(marked.call(20'000));
                           task.cuda().launch(unmarked.unmarked_call());
                           library.run_natively(task.stream());
                         })};
  context.submit(launch).wait();
  for (const Recording* recording : {&marked, &unmarked, &library}) {
    EXPECT_TRUE(recording->each_ran(1));
    EXPECT_EQ(recording->sm_count(), sms);
    EXPECT_EQ(recording->sms(gpu()), library.sms(gpu()));
  }
}

TEST(CudaErrors, ThatOutlastTheirCallAreFaults) {
  for (const int sticky : {214, 220, 226, 700, 710, 719, 721, 810, 911}) {
    EXPECT_THAT([&] { check_cuda(static_cast<CUresult>(sticky), "a call"); },
                ::testing::ThrowsMessage<DeviceError>(::testing::HasSubstr("ends this process's use of that GPU")))
        << sticky;
  }
  for (const CUresult passing : {CUDA_ERROR_INVALID_VALUE, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, CUDA_ERROR_NOT_READY}) {
    EXPECT_FALSE(is_fault(passing));
  }
}

}  // namespace
}  // namespace smlease::testing

#include "faults/soak.hpp"
#include "support/tasks.hpp"

#include <smlease/contexts/held_stream.hpp>

#include <gtest/gtest.h>

namespace smlease::testing {
namespace {

SoakUpdate fake_update(bool library) {
  return SoakUpdate{library ? "library" : "marked",
                    on_cuda([library](CudaTask& t, unsigned number, VectorView<unsigned> x) {
                      const auto work = [=](const SmSet&) {
                        for (unsigned& value : x) value = 3 * value + number;
                      };
                      FakeQueue& queue = as_fake(t.queue());
                      library && !t.library_sms().empty() ? queue.enqueue_library(work) : queue.enqueue_marked(work);
                    })};
}

void use_a_fake_stream(const HeldStream& stream) {
  bool ran = false;
  stream.with_queue([&](Queue& queue) { as_fake(queue).enqueue_library([&](const SmSet&) { ran = true; }); });
  stream.wait();
  EXPECT_TRUE(ran);
}

TEST(Soak, OnAFakeGpuEndsWithRightResultsAndFlatMemory) {
  const Hardware hardware = fake_hardware({.gpus = 1});
  soak(Runtime::on(hardware), {.length = 500ms,
                               .unit = 16,
                               .marked = fake_update(false),
                               .library = fake_update(true),
                               .use_stream = use_a_fake_stream,
                               .device_bytes = [&] { return as_fake(*hardware.gpus[0]).counts().live_bytes; },
                               .resident_slack = 4 << 20,
                               .heap_slack = 2 << 20,
                               .device_slack = sizeof(unsigned) * 16 * 10});
}

}  // namespace
}  // namespace smlease::testing

// A hypervisor moves cores to the context that has work, and a trace shows it.
#include <smlease/smlease.hpp>

#include <algorithm>
#include <cstdio>
#include <thread>

namespace sl = smlease;
using namespace std::chrono_literals;

int main(int argc, char** argv) {
  const sl::Runtime runtime({.gpus = 0, .opencl = 0, .trace = argc > 1 ? argv[1] : ""});
  const sl::Context day = runtime.context({.name = "day", .cpus = 1});
  const sl::Context night = runtime.context({.name = "night", .cpus = sl::all});
  const sl::Supervision supervision = runtime.supervise({
      .hypervisor = "idle",
      .contexts = {{.context = day, .cpus = {.min = 0}}, {.context = night, .cpus = {.min = 0}}},
  });

  const sl::Codelet step{"step", sl::on_cpu([](sl::CpuTask&) { std::this_thread::sleep_for(1ms); })};
  for (const sl::Context& context : {day, night}) {
    for (int i = 0; i < 300; ++i) context.submit(step);
    context.wait();
    std::printf("%s ended on cores %s\n", context.name().c_str(), context.lease().cpus.to_string().c_str());
  }
  supervision.stop();
}

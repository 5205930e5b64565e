// run_on_fake_gpu SCENARIO FOLDER: `smlease run`, with a runtime that takes the fake driver's GPU for the machine's.
// It has the example's sharing policy.
#include <smlease/drivers/hardware.hpp>
#include <smlease/experiments/studies/study.hpp>
#include <smlease/partition/hardware_queues.hpp>
#include <smlease/smlease.hpp>

#include <iostream>

#include "support/fake_device.hpp"

int main(int /*argc*/, char** argv) {
  using namespace smlease;
  Hardware hardware = open_hardware({.gpus = 0, .opencl = 0});
  detail::ask_for_hardware_queues();  // As opening a real GPU does.
  hardware.gpus = testing::fake_hardware({.gpus = 1, .sms = 32}).gpus;
  hardware.machine.gpus.emplace_back(hardware.gpus[0]->info()).uuid = "GPU-61206661-6b65-2047-5055-000000000000";
  experiments::Runner runner(Runtime::on(hardware));
  experiments::Catalog catalog;
  smlease_plugin(catalog);
  const experiments::Scenario scenario = experiments::read_scenario(argv[1], catalog);
  std::cout << run_scenario(runner, scenario, {.folder = {.path = argv[2]}}).text;
}

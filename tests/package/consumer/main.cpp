#include <smlease/drivers/cuda/queue.hpp>
#include <smlease/drivers/hardware.hpp>
#include <smlease/drivers/opencl/queue.hpp>

int main() { return smlease::open_hardware({.cpus = 1}).machine.cores.size() == 1 ? 0 : 1; }

#include <smlease/drivers/hardware.hpp>

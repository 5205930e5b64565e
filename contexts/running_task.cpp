#include <smlease/contexts/running_task.hpp>

#include <smlease/interfaces/data.hpp>

namespace smlease {

Operand RunningTask::operand(std::size_t i) const { return accesses_[i].data->operand(worker_.memory); }

}  // namespace smlease

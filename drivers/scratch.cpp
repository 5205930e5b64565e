#include <smlease/drivers/scratch.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>

#include <bit>
#include <utility>

namespace smlease {

Scratch::~Scratch() {
  for (const Block& block : blocks_) device_->release(block.base, block.bytes);
}

Address Scratch::take(std::size_t bytes) {
  std::size_t best = blocks_.size();
  for (std::size_t i = taken_; i < blocks_.size(); ++i) {
    if (blocks_[i].bytes >= bytes && (best == blocks_.size() || blocks_[i].bytes < blocks_[best].bytes)) best = i;
  }
  if (best == blocks_.size()) blocks_.push_back(allocate(bytes));
  std::swap(blocks_[taken_], blocks_[best]);
  return {.base = blocks_[taken_++].base};
}

Scratch::Block Scratch::allocate(std::size_t bytes) {
  if (bytes <= device_->info().memory_bytes) {
    // With powers of two, all the blocks that growing requests leave behind are smaller than the last one.
    for (const std::size_t size : {std::bit_ceil(bytes), bytes}) {
      if (void* base = device_->allocate(size)) return {.base = base, .bytes = size};
    }
  }
  throw ResourceError(fmt::format("{} has no room for {} bytes of scratch memory; it has {} in all",
                                  device_->info().name, bytes, device_->info().memory_bytes));
}

}  // namespace smlease

#include <smlease/drivers/cuda/copy.hpp>

#include <smlease/drivers/host_copy.hpp>

#include <algorithm>
#include <array>
#include <limits>

namespace smlease::detail {
namespace {

constexpr std::size_t kLargestPitch = std::numeric_limits<int>::max();

CUdeviceptr unified(const Address& address) { return reinterpret_cast<CUdeviceptr>(to_pointer(address)); }

bool in_one_known_range(CUdeviceptr first, std::size_t bytes) {
  CUdeviceptr start = 0;
  std::size_t size = 0;
  std::array attributes{CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  std::array<void*, 2> values{&start, &size};
  SMLEASE_CU(cuPointerGetAttributes, attributes.size(), attributes.data(), values.data(), first);
  return start <= first && first + bytes <= start + size;
}

}  // namespace

bool is_direct(const Copy& copy) {
  if (copy.direction == Direction::on_device) return true;
  return copy.direction == Direction::to_host ? in_one_known_range(unified(copy.to), extent(copy, copy.to_pitch))
                                              : in_one_known_range(unified(copy.from), extent(copy, copy.from_pitch));
}

void enqueue_copy(const Copy& copy, CUstream stream) {
  if (copy.rows == 1 || std::max(copy.to_pitch, copy.from_pitch) > kLargestPitch) {
    for (std::size_t row = 0; row < copy.rows; ++row) {
      SMLEASE_CU(cuMemcpyAsync, unified(copy.to) + row * copy.to_pitch, unified(copy.from) + row * copy.from_pitch,
                 copy.width, stream);
    }
    return;
  }
  CUDA_MEMCPY2D rows{};
  rows.srcMemoryType = rows.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
  rows.srcDevice = unified(copy.from);
  rows.srcPitch = copy.from_pitch;
  rows.dstDevice = unified(copy.to);
  rows.dstPitch = copy.to_pitch;
  rows.WidthInBytes = copy.width;
  rows.Height = copy.rows;
  SMLEASE_CU(cuMemcpy2DAsync, &rows, stream);
}

}  // namespace smlease::detail

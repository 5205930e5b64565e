#include <smlease/common/error.hpp>
#include <smlease/partition/nvrtc/compiler.hpp>

namespace smlease::nvrtc {

constexpr const char* kNoCuda = "smlease was built without CUDA";

std::vector<std::string> inspect(const Source& /*source*/) { throw ResourceError(kNoCuda); }
Kernel load(const Source& /*source*/, int /*gpu*/) { throw ResourceError(kNoCuda); }

}  // namespace smlease::nvrtc

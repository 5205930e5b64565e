#include <smlease/contexts/any_codelet.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>

#include <utility>

namespace smlease {

AnyCodelet::AnyCodelet(std::string name, Bodies bodies, const detail::ValueType& values, bool inert) {
  const Kinds kinds = (bodies.cpu ? bit(DeviceKind::cpu) : 0) | (bodies.cuda ? bit(DeviceKind::cuda) : 0) |
                      (bodies.opencl ? bit(DeviceKind::opencl) : 0);
  if (kinds == 0) throw UsageError(fmt::format("codelet '{}' has no body", name));
  const std::size_t hash = std::hash<std::string>{}(name);
  state_ = std::make_shared<const detail::CodeletState>(
      detail::CodeletState{std::move(name), hash, std::move(bodies), kinds, values, inert});
}

}  // namespace smlease

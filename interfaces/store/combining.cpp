#include <smlease/interfaces/store/combining.hpp>

#include <utility>
#include <vector>

namespace smlease::detail {
namespace {

constexpr MemoryId kHost = MemoryId::host;

using Partials = std::vector<std::unique_ptr<Data>>;

bool combine(Data& data, const Partials& partials) {
  try {
    bool ready = data.bring(kHost);
    for (const auto& partial : partials) ready &= partial->prepare(kHost, Mode::read);
    if (!ready) return false;
  } catch (const FailedInput& input) {
    data.mark_failed(input.failure);
    return true;
  }

  const Reduction& reduction = *data.reduction();
  if (const InvalidRegions invalid = data.invalid_regions(); !invalid.total()) {
    data.begin_writing(kHost, Mode::read_write);
  } else if (invalid.failure()) {
    return true;
  } else {
    if (!data.prepare(kHost, Mode::write)) return false;
    data.begin_writing(kHost, Mode::write);
    reduction.init(data.operand(kHost));
  }
  for (const auto& partial : partials) reduction.combine(data.operand(kHost), partial->operand(kHost));
  return true;
}

}  // namespace

Step combine_all(Data& data) {
  return [&data, partials = std::make_shared<Partials>()] {
    if (partials->empty()) *partials = data.sharing().partial_results.take_all();
    return combine(data, *partials);
  };
}

Step combine_one(std::unique_ptr<Data> partial) {
  auto partials = std::make_shared<Partials>();
  partials->push_back(std::move(partial));
  return [partials] { return combine(*partials->front()->original(), *partials); };
}

}  // namespace smlease::detail

#include <smlease/interfaces/store/combining.hpp>

#include <utility>
#include <vector>

namespace smlease::detail {
namespace {

constexpr MemoryId kHost = MemoryId::host;

using Partials = std::vector<std::unique_ptr<Data>>;

// The results of the tasks that finished are added even if another failed, so that they come home.
bool combine(Data& data, const Partials& partials) {
  const InvalidRegions invalid = data.invalid_regions();
  if (invalid.everywhere() && invalid.failure()) return true;

  Outcome failure;
  std::vector<Data*> finished;
  bool ready = invalid.total() ? data.prepare(kHost, Mode::write) : data.bring(kHost);
  for (const auto& partial : partials) {
    try {
      ready &= partial->prepare(kHost, Mode::read);
      finished.push_back(partial.get());
    } catch (const FailedInput& input) {
      if (!failure) failure = input.failure;
    }
  }
  if (!ready) return false;

  const Reduction& reduction = *data.reduction();
  data.begin_writing(kHost, invalid.total() ? Mode::write : Mode::read_write);
  if (invalid.total()) reduction.init(data.operand(kHost));
  for (const Data* partial : finished) reduction.combine(data.operand(kHost), partial->operand(kHost));
  if (failure) data.mark_failed(failure);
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

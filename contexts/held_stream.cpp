#include <smlease/contexts/held_stream.hpp>

#include <smlease/common/error.hpp>
#include <smlease/common/threading/waiting.hpp>
#include <smlease/contexts/workers/stream_blocks.hpp>

#include <utility>

namespace smlease {

HeldStream::HeldStream(Context context, std::shared_ptr<detail::StreamBlocks> blocks, detail::StreamBlock block)
    : context_(std::move(context)),
      blocks_(std::move(blocks)),
      block_(std::make_unique<detail::StreamBlock>(std::move(block))) {}

HeldStream::HeldStream(HeldStream&&) noexcept = default;
HeldStream::~HeldStream() { end(); }

cudaStream_t HeldStream::get() const {
  cudaStream_t stream = nullptr;
  with_queue([&](Queue& queue) { stream = static_cast<CudaQueue&>(queue).stream(); });
  return stream;
}

void HeldStream::follow(cudaStream_t producer) const {
  with_queue([&](Queue& queue) { static_cast<CudaQueue&>(queue).follow(producer); });
}

void HeldStream::with_queue(const std::function<void(Queue&)>& action) const {
  if (block_->last) throw UsageError("the stream's block has ended, so its SMs may be another context's by now");
  blocks_->with_queue(*block_, action);
}

int HeldStream::gpu() const { return block_->gpu; }
const SmSet& HeldStream::sms() const { return block_->sms; }

void HeldStream::wait() const { static_cast<void>(wait_for(std::chrono::duration<double>::max())); }

bool HeldStream::wait_for(std::chrono::duration<double> timeout) const {
  return detail::poll_until(detail::deadline_after(timeout), [this] { return blocks_->finished(*block_); });
}

void HeldStream::end() noexcept {
  if (block_ && !block_->last) blocks_->end(*block_);
}

}  // namespace smlease

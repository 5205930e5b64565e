#include <smlease/drivers/cuda/interposer/stream.hpp>

#include <algorithm>
#include <utility>

namespace smlease::interposer {

Stream::Stream(CUstream handle, CUcontext context, detail::GreenContext partition, ImplicitOrder& order)
    : handle_(handle), context_(context), partition_(partition), implicit_(order), tail_(handle) {
  const ContextScope scope(context);
  event_ = make_event();
  if (handle == CU_STREAM_LEGACY) return;
  unsigned flags = 0;
  if (handle != CU_STREAM_PER_THREAD) {
    SMLEASE_CU(cuStreamGetFlags, handle, &flags);
    SMLEASE_CU(cuStreamGetPriority, handle, &priority_);
  }
  is_blocking_ = (flags & CU_STREAM_NON_BLOCKING) == 0;
  if (const std::scoped_lock lock(order.mutex); is_blocking_) order.blocking.push_back(this);
}

Stream::~Stream() {
  const std::scoped_lock lock(implicit_.mutex);
  std::erase(implicit_.blocking, this);
}

CUstream Stream::real_stream(detail::GreenContext partition, int priority) {
  if (partition == partition_ && priority == priority_) return handle_;
  for (const Substitute& substitute : substitutes_) {
    if (substitute.partition == partition && substitute.priority == priority) return substitute.stream.get();
  }
  const ContextScope scope(context_);
  substitutes_.push_back({partition, priority, GpuStream(create_stream(partition, priority))});
  return substitutes_.back().stream.get();
}

void Stream::order(CUstream earlier, CUstream later) {
  if (earlier == later) return;
  SMLEASE_CU(cuEventRecord, event_.get(), earlier);
  SMLEASE_CU(cuStreamWaitEvent, later, event_.get(), 0);
}

void Stream::move_to(CUstream target) {
  if (target != tail()) {
    order(tail(), target);
    tail_ = target;
    if (handle_ == CU_STREAM_LEGACY) implicit_.legacy_tail = target;
  }
  if (is_blocking_) follow_legacy_stream();
  if (handle_ == CU_STREAM_LEGACY) follow_blocking_streams();
}

// The real legacy stream and the real blocking ones keep their order by themselves, so going through one's own handle
// reaches the other's. That also covers a stream that has been destroyed, or is another thread's default one.
void Stream::follow_blocking_streams() {
  if (!implicit_.has_blocking_work.load() || !implicit_.has_blocking_work.exchange(false)) return;
  const std::scoped_lock lock(implicit_.mutex);
  for (Stream* const other : implicit_.blocking) {
    CUstream theirs = other->has_new_work_.exchange(false) ? other->tail() : other->handle_;
    if (theirs != other->handle_) order(theirs, tail());
  }
  order(handle_, tail());
}

void Stream::follow_legacy_stream() {
  const std::uint64_t calls = implicit_.legacy_calls;
  if (std::exchange(legacy_calls_followed_, calls) == calls) return;
  CUstream theirs = implicit_.legacy_tail;
  order(theirs == CU_STREAM_LEGACY ? handle_ : theirs, tail());
}

void Stream::note_call() {
  if (handle_ == CU_STREAM_LEGACY) ++implicit_.legacy_calls;
  if (!is_blocking_) return;
  has_new_work_ = true;
  implicit_.has_blocking_work = true;
}

void Stream::leave(detail::GreenContext partition) {
  const auto is_there = [&](const Substitute& substitute) { return substitute.partition == partition; };
  for (const Substitute& substitute : substitutes_) {
    if (!is_there(substitute) || substitute.stream.get() != tail()) continue;
    // This may be another thread's default stream, which no event from here could hold back.
    SMLEASE_CU_ENTRY(cuStreamSynchronize)(tail());
    tail_ = handle_;
    if (handle_ == CU_STREAM_LEGACY) implicit_.legacy_tail = handle_;
  }
  const std::scoped_lock lock(implicit_.mutex);
  std::erase_if(substitutes_, is_there);
}

}  // namespace smlease::interposer

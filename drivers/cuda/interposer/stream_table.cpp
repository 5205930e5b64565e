#include <smlease/drivers/cuda/interposer/stream_table.hpp>

#include <utility>

namespace smlease::interposer {

std::pair<CUcontext, detail::GreenContext> context_of(CUstream stream) {
  std::pair<CUcontext, detail::GreenContext> contexts{};
  if (is_default_stream(stream)) {
    SMLEASE_CU_ENTRY(cuCtxGetCurrent)(&contexts.first);
  } else {
    SMLEASE_CU_ENTRY(cuStreamGetCtx_v2)(stream, &contexts.first, &contexts.second);
  }
  return contexts;
}

StreamTable& StreamTable::get() {
  static auto& table = *new StreamTable;
  return table;
}

KnownStream* StreamTable::find(CUstream handle) {
  thread_local struct {
    CUstream handle = nullptr;
    CUcontext context = nullptr;
    KnownStream* stream = nullptr;
    unsigned forgotten = 0;
  } last;
  CUcontext context = is_default_stream(handle) ? context_of(handle).first : nullptr;
  const unsigned forgotten = forgotten_;
  if (last.stream == nullptr || last.handle != handle || last.context != context || last.forgotten != forgotten) {
    const auto thread = handle == CU_STREAM_PER_THREAD ? std::this_thread::get_id() : std::thread::id();
    last = {handle, context, look_up({handle, context, thread}), forgotten};
  }
  return last.stream;
}

KnownStream* StreamTable::look_up(const Key& key) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = streams_.find(key); found != streams_.end()) return found->second.get();
  CUstream handle = std::get<CUstream>(key);
  const auto [context, partition] = context_of(handle);
  if (context == nullptr) return nullptr;
  auto stream = std::make_shared<KnownStream>(handle, CudaContext::of(context), partition, exempt_.contains(handle));
  return streams_.emplace(key, std::move(stream)).first->second.get();
}

std::vector<std::shared_ptr<KnownStream>> StreamTable::all() {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<KnownStream>> streams;
  streams.reserve(streams_.size());
  for (const auto& [key, stream] : streams_) streams.push_back(stream);
  return streams;
}

void StreamTable::exempt(CUstream handle) {
  const std::scoped_lock lock(mutex_);
  exempt_.insert(handle);
}

void StreamTable::forget(CUstream handle) {
  std::unique_lock lock(mutex_);
  const bool was_exempt = exempt_.erase(handle) > 0;
  const auto entry = streams_.extract({handle, nullptr, {}});
  if (!entry) return;
  ++forgotten_;
  lock.unlock();

  const auto return_to_handle = [](KnownStream& stream) {
    stream.move_to(stream.handle());
    stream.note_call();
  };
  if (const std::scoped_lock queueing(entry.mapped()->mutex); true) return_to_handle(*entry.mapped());
  if (!was_exempt) return;
  // A lasting stream's work goes on its scope's stream, which is one of the runtime's.
  for (const auto& other : all()) {
    if (other->tail() != handle) continue;
    if (const std::scoped_lock queueing(other->mutex); other->tail() == handle) return_to_handle(*other);
  }
}

void StreamTable::forget(detail::GreenContext partition) {
  for (const auto& stream : all()) {
    const std::scoped_lock queueing(stream->mutex);
    stream->leave(partition);
  }
  const std::scoped_lock lock(mutex_);
  ++forgotten_;
  std::erase_if(streams_, [&](const auto& entry) { return entry.second->partition() == partition; });
}

void StreamTable::forget(CUcontext context) {
  const std::scoped_lock lock(mutex_);
  ++forgotten_;
  std::erase_if(streams_, [&](const auto& entry) { return entry.second->context.handle() == context; });
  idle_lasting_.erase(context);
}

CUstream StreamTable::take_lasting() {
  CUcontext context = context_of(CU_STREAM_LEGACY).first;
  if (const std::scoped_lock lock(mutex_); idle_lasting_.contains(context))
    return idle_lasting_.extract(context).mapped();
  CUstream stream = create_stream(nullptr, 0);
  find(stream)->is_lasting = true;
  return stream;
}

void StreamTable::put_back(CUstream lasting) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = streams_.find({lasting, nullptr, {}}); found != streams_.end()) {
    idle_lasting_.emplace(found->second->context.handle(), lasting);
  }
}

}  // namespace smlease::interposer

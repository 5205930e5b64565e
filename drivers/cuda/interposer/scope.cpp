#include <smlease/drivers/cuda/interposer/scope.hpp>

#include <smlease/common/error.hpp>
#include <smlease/drivers/cuda/interposer/captures.hpp>
#include <smlease/drivers/cuda/interposer/idle_detector.hpp>

#include <algorithm>
#include <utility>

namespace smlease::interposer {

struct Scope::Open {
  static Open& get() {
    static auto& open = *new Open;
    return open;
  }

  std::atomic<bool> any = false;
  std::mutex mutex;
  std::vector<std::shared_ptr<Scope>> scopes;  // The latest first.
};

Scope& Scope::open(detail::Placer& placer, KnownStream& home) {
  home.context.start_routing();
  Open& open = Open::get();
  const std::scoped_lock lock(open.mutex);
  open.any = true;
  return **open.scopes.insert(open.scopes.begin(), std::make_shared<Scope>(placer, home));
}

// PyTorch runs a backward pass on a thread of its own, on the stream of the forward pass, and cuDNN goes on from there
// to streams of its own. That stream may even be one whose scope has closed.
std::shared_ptr<Scope> Scope::of(const KnownStream& stream) {
  Open& open = Open::get();
  if (!open.any) return nullptr;
  const auto thread = std::this_thread::get_id();
  const std::scoped_lock lock(open.mutex);
  const auto first = [&](auto matches) -> std::shared_ptr<Scope> {
    for (const auto& scope : open.scopes) {
      if (&scope->home_->context == &stream.context && matches(*scope)) return scope;
    }
    return nullptr;
  };
  const auto is_followed = [&](const Scope& scope) { return std::ranges::count(scope.followers_, thread) > 0; };

  auto scope =
      first([&](const Scope& open_one) { return open_one.home_.get() == &stream || open_one.lasting_ == &stream; });
  if (!scope) {
    if (stream.is_exempt || stream.partition() != nullptr) return nullptr;
    if (auto own = first([&](const Scope& open_one) { return open_one.opener_ == thread; })) return own;
    scope = first(is_followed);
  }
  if (!scope && stream.is_lasting) scope = first([](const Scope& open_one) { return open_one.lasting_ != nullptr; });
  if (scope && scope->opener_ != thread && !is_followed(*scope)) {
    for (const auto& other : open.scopes) std::erase(other->followers_, thread);
    scope->followers_.push_back(thread);
  }
  return scope;
}

std::optional<detail::LaunchPlacement> Scope::place() {
  const std::scoped_lock lock(mutex_);
  return placer_ != nullptr ? std::optional(placer_->place()) : std::nullopt;
}

bool Scope::keep_waiting() {
  std::unique_lock lock(mutex_);
  const auto now = detail::Clock::now();
  const std::uint64_t others_work = home_->context.activity.work() - own_work_;
  if (std::exchange(others_work_, others_work) != others_work || !others_worked_at_) others_worked_at_ = now;
  if (placer_ == nullptr || lends_although_stalled(now - *others_worked_at_)) return false;
  detail::Placer& placer = *placer_;
  lock.unlock();
  return opener_ != std::this_thread::get_id() || placer.keep_waiting();
}

CUstream Scope::real_stream(KnownStream& stream, detail::GreenContext partition) {
  if (const std::scoped_lock lock(mutex_); true) {
    ++own_work_;
    const auto is_this = [&](const std::weak_ptr<KnownStream>& used) { return used.lock().get() == &stream; };
    if (&stream != home_.get() && std::ranges::none_of(used_, is_this)) used_.push_back(stream.weak_from_this());
  }
  const bool shares_home = stream.is_lasting && partition == home_->partition();
  return shares_home ? home_->handle() : stream.real_stream(partition, home_->priority());
}

// These calls fail only on a GPU that has failed, which whoever waits for the scope's work is told.

void Scope::adopt(CUstream lasting) noexcept try {
  KnownStream& stream = *StreamTable::get().find(lasting);
  if (const std::scoped_lock lock(Open::get().mutex); true) lasting_ = &stream;
  gather();
  const std::scoped_lock queueing(stream.mutex);
  stream.move_to(home_->handle());
} catch (const Error&) {
  // See above.
}

void Scope::gather() noexcept try {
  std::unique_lock lock(mutex_);
  const auto used = std::exchange(used_, {});
  lock.unlock();
  if (Captures::get().includes(home_->handle())) return;
  if (const std::scoped_lock queueing(home_->mutex); true) home_->move_to(home_->handle());
  for (const auto& weak : used) {
    const std::shared_ptr<KnownStream> stream = weak.lock();
    if (!stream) continue;
    const std::scoped_lock queueing(stream->mutex);
    if (!Captures::get().includes(stream->tail())) stream->precede(home_->handle());
  }
} catch (const Error&) {
  // See above.
}

void Scope::close() noexcept {
  if (const std::scoped_lock lock(mutex_); true) placer_ = nullptr;
  gather();
  Open& open = Open::get();
  const std::scoped_lock lock(open.mutex);
  open.any = open.scopes.size() > 1;
  std::erase_if(open.scopes, [this](const auto& scope) { return scope.get() == this; });
}

}  // namespace smlease::interposer

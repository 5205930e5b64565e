#include <smlease/drivers/opencl/command_queue.hpp>

#include <smlease/drivers/host_copy.hpp>
#include <smlease/drivers/opencl/compute_units.hpp>
#include <smlease/drivers/opencl/kernel.hpp>
#include <smlease/drivers/opencl/queue.hpp>
#include <smlease/drivers/scratch.hpp>

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <utility>

namespace smlease::detail {
namespace {

cl_mem buffer_of(const Address& address) { return static_cast<cl_mem>(address.base); }

cl_int enqueue_run(cl_command_queue queue, const Copy& copy, cl_event* event) {
  if (copy.direction == Direction::to_device) {
    return clEnqueueWriteBuffer(queue, buffer_of(copy.to), CL_FALSE, copy.to.offset, copy.width, to_pointer(copy.from),
                                0, nullptr, event);
  }
  if (copy.direction == Direction::to_host) {
    return clEnqueueReadBuffer(queue, buffer_of(copy.from), CL_FALSE, copy.from.offset, copy.width, to_pointer(copy.to),
                               0, nullptr, event);
  }
  return clEnqueueCopyBuffer(queue, buffer_of(copy.from), buffer_of(copy.to), copy.from.offset, copy.to.offset,
                             copy.width, 0, nullptr, event);
}

cl_int enqueue_rows(cl_command_queue queue, const Copy& copy, cl_event* event) {
  using Triple = std::array<std::size_t, 3>;
  const Triple start{};
  const Triple to{copy.to.offset % copy.to_pitch, copy.to.offset / copy.to_pitch, 0};
  const Triple from{copy.from.offset % copy.from_pitch, copy.from.offset / copy.from_pitch, 0};
  const Triple region{copy.width, copy.rows, 1};
  if (copy.direction == Direction::to_device) {
    return clEnqueueWriteBufferRect(queue, buffer_of(copy.to), CL_FALSE, to.data(), start.data(), region.data(),
                                    copy.to_pitch, 0, copy.from_pitch, 0, to_pointer(copy.from), 0, nullptr, event);
  }
  if (copy.direction == Direction::to_host) {
    return clEnqueueReadBufferRect(queue, buffer_of(copy.from), CL_FALSE, from.data(), start.data(), region.data(),
                                   copy.from_pitch, 0, copy.to_pitch, 0, to_pointer(copy.to), 0, nullptr, event);
  }
  return clEnqueueCopyBufferRect(queue, buffer_of(copy.from), buffer_of(copy.to), from.data(), to.data(), region.data(),
                                 copy.from_pitch, 0, copy.to_pitch, 0, 0, nullptr, event);
}

// NVIDIA's driver refuses a rectangle unless the buffer holds the whole pitch of its last row.
bool last_row_is_cut_off(const Copy& copy) {
  const auto ends_early = [&](const Address& address, std::size_t pitch) {
    const cl::Buffer buffer(buffer_of(address), true);
    return (address.offset / pitch + copy.rows) * pitch > buffer.getInfo<CL_MEM_SIZE>();
  };
  return (copy.direction != Direction::to_host && ends_early(copy.to, copy.to_pitch)) ||
         (copy.direction != Direction::to_device && ends_early(copy.from, copy.from_pitch));
}

// A mark counts the commands before it. Each one's event is looked at, since a command may succeed after one that has
// failed. A marker would be a command of its own, and cost as much.
class CommandQueue final : public OpenClQueue {
 public:
  CommandQueue(Device& device, OpenClContext& context, const SubDeviceLease* cores)
      : context_(&context), cores_(cores), scratch_(device), device_(context.device()), queue_(queue_on(device_)) {}
  CommandQueue(const CommandQueue&) = delete;
  CommandQueue& operator=(const CommandQueue&) = delete;
  ~CommandQueue() override { queue_.finish(); }

  void copy(const Copy& copy) override {
    Copy plain = simplified(copy);
    if (plain.width == 0) return;
    if (plain.rows > 1 && last_row_is_cut_off(plain)) {
      --plain.rows;
      enqueue(plain);
      plain.to.offset += plain.rows * plain.to_pitch;
      plain.from.offset += plain.rows * plain.from_pitch;
      plain.rows = 1;
    }
    enqueue(plain);
  }

  void launch_untyped(const OpenClProgram& program, std::string_view name, const OpenClLaunch& shape,
                      std::span<const OpenClArgument> arguments) override {
    OpenClKernel& kernel = find_kernel(program, name);
    if (std::ranges::count(std::span(shape.global.sizes).first(shape.global.dimensions), 0U) != 0) return;
    kernel.set_arguments(arguments);
    commands_.push_back(kernel.enqueue(queue_, shape));
  }

  Mark mark() override {
    if (unseen_commands_) {
      cl::Event marker;
      check_opencl(queue_.enqueueMarkerWithWaitList(nullptr, &marker), "queue a marker");
      commands_.push_back(std::move(marker));
      unseen_commands_ = native_in_use_;
    }
    return marked_ = reached_ + commands_.size();
  }

  Mark reached() override {
    if (flushed_ < marked_) {
      check_opencl(queue_.flush(), "flush a queue");
      flushed_ = marked_;
    }
    cl::Event last;
    for (; reached_ < marked_ && has_ended(commands_.front()); ++reached_) {
      last = std::move(commands_.front());
      commands_.pop_front();
    }
    // This returns at once. Only a wait makes the commands' results visible to the host and to other queues.
    if (last() != nullptr) check_opencl(last.wait(), "wait for a command");
    return reached_;
  }

  Address scratch(std::size_t bytes) override { return scratch_.take(bytes); }

  void begin_task(const SmSet& /*library_sms*/) override {
    scratch_.begin_task();
    native_in_use_ = false;
    if (cores_ != nullptr) move_to(cores_->sub_device(context_->device()));
  }

  cl_command_queue native() override {
    native_in_use_ = unseen_commands_ = true;
    return queue_();
  }

  [[nodiscard]] cl_context native_context() const override { return context_->native()(); }
  [[nodiscard]] cl_device_id native_device() const override { return context_->device()(); }

 private:
  using Kernels = std::map<std::string, OpenClKernel, std::less<>>;

  [[nodiscard]] cl::CommandQueue queue_on(const cl::Device& device) const {
    cl_int status = CL_SUCCESS;
    cl::CommandQueue queue(context_->native(), device, cl::QueueProperties::None, &status);
    check_opencl(status, "create a queue");
    return queue;
  }

  // Later commands go to a queue on `device`, behind the earlier ones.
  void move_to(const cl::Device& device) {
    if (device() == device_()) return;
    cl::CommandQueue next = queue_on(device);
    if (mark() > reached_) {
      check_opencl(queue_.flush(), "flush a queue");
      const std::vector last{commands_.back()};
      cl::Event barrier;
      check_opencl(next.enqueueBarrierWithWaitList(&last, &barrier), "queue a barrier");
      commands_.push_back(std::move(barrier));
    }
    queue_ = std::move(next);
    device_ = device;
  }

  void enqueue(const Copy& copy) {
    cl::Event event;
    check_opencl((copy.rows == 1 ? enqueue_run : enqueue_rows)(queue_(), copy, &event()), "queue a copy");
    commands_.push_back(std::move(event));
  }

  static bool has_ended(const cl::Event& event) {
    cl_int progress = CL_QUEUED;
    check_opencl(event.getInfo(CL_EVENT_COMMAND_EXECUTION_STATUS, &progress), "query an event");
    if (progress < 0) check_opencl(progress, "run a command");
    return progress == CL_COMPLETE;
  }

  OpenClKernel& find_kernel(const OpenClProgram& program, std::string_view name) {
    Kernels& kernels = kernels_[program];
    if (const auto found = kernels.find(name); found != kernels.end()) return found->second;
    OpenClKernel kernel(*context_, program, std::string(name));
    return kernels.emplace(name, std::move(kernel)).first->second;
  }

  OpenClContext* context_;
  const SubDeviceLease* cores_;
  Scratch scratch_;
  cl::Device device_;  // That of `queue_`.
  cl::CommandQueue queue_;
  std::unordered_map<OpenClProgram, Kernels, OpenClProgram::Hash> kernels_;
  std::deque<cl::Event> commands_;  // Those after `reached_`.
  Mark reached_ = 0;
  Mark marked_ = 0;
  Mark flushed_ = 0;
  bool native_in_use_ = false;
  bool unseen_commands_ = false;  // A task may have queued commands of its own since the last mark.
};

}  // namespace

std::unique_ptr<Queue> make_command_queue(Device& device, OpenClContext& context, const CoreLease* cores) {
  return std::make_unique<CommandQueue>(device, context, dynamic_cast<const SubDeviceLease*>(cores));
}

}  // namespace smlease::detail

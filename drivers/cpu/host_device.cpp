#include <smlease/drivers/cpu/host_device.hpp>

#include <smlease/common/error.hpp>
#include <smlease/drivers/host_copy.hpp>
#include <smlease/drivers/scratch.hpp>

#include <new>

namespace smlease {
namespace {

constexpr std::align_val_t kCacheLine{64};

class HostQueue final : public Queue {
 public:
  explicit HostQueue(Device& device) : scratch_(device) {}

  void copy(const Copy& copy) override { copy_on_host(simplified(copy)); }
  Mark mark() override { return 0; }
  Mark reached() override { return 0; }
  Address scratch(std::size_t bytes) override { return scratch_.take(bytes); }
  void begin_task(const SmSet& /*library_sms*/) override { scratch_.begin_task(); }

 private:
  Scratch scratch_;
};

class HostDevice final : public Device {
 public:
  explicit HostDevice(const Machine& machine)
      : info_{.kind = DeviceKind::cpu, .name = machine.cpu_name, .memory_bytes = machine.memory_bytes} {}

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }

  void* allocate(std::size_t bytes) override {
    return bytes > info_.memory_bytes ? nullptr : ::operator new(bytes, kCacheLine, std::nothrow);
  }

  void release(void* base, std::size_t /*bytes*/) noexcept override { ::operator delete(base, kCacheLine); }

  std::unique_ptr<Queue> make_queue(const QueueOptions& /*options*/) override {
    return std::make_unique<HostQueue>(*this);
  }

  std::unique_ptr<SmLease> make_lease(const SmSet& /*sms*/) override { throw UsageError("a CPU has no SMs to lease"); }

 private:
  DeviceInfo info_;
};

}  // namespace

std::shared_ptr<Device> make_host_device(const Machine& machine) { return std::make_shared<HostDevice>(machine); }

}  // namespace smlease

#include <smlease/contexts/runtime.hpp>

#include <smlease/contexts/hypervisors/supervisor.hpp>
#include <smlease/contexts/leasing/engine.hpp>
#include <smlease/contexts/models/model.hpp>

#include <utility>

namespace smlease {
namespace {

HardwareOptions hardware_options(const RuntimeOptions& options) {
  return {options.cpus,         options.gpus,    options.opencl, options.opencl_on_cuda_gpus,
          options.green_budget, options.checking};
}

RuntimeOptions with_own_models(RuntimeOptions options) {
  if (!options.models) options.models = default_model_folder();
  return options;
}

}  // namespace

Runtime::Runtime(const RuntimeOptions& options)
    : Runtime(on(open_hardware(hardware_options(options)), with_own_models(options))) {}

Runtime Runtime::on(Hardware hardware, const RuntimeOptions& options) {
  return {Started{detail::Engine::start(std::move(hardware), {options.models.value_or(""), options.trace})}, options};
}

Runtime::Runtime(Started started, const RuntimeOptions& /*options*/)
    : Registry({started.engine, &started.engine->store()}), engine_(std::move(started.engine)) {}

const Machine& Runtime::machine() const { return engine_->machine(); }

Context Runtime::context(ContextOptions options) const { return {engine_, std::move(options), {}}; }

Change Runtime::resize(const std::vector<Resize>& changes) const {
  std::vector<detail::Engine::Request> requests;
  requests.reserve(changes.size());
  for (const Resize& change : changes) requests.push_back({&change.context.state(), &change.lease});
  return engine_->resize(requests);
}

Supervision Runtime::supervise(const SupervisionOptions& options) const {
  std::vector<std::shared_ptr<detail::ContextState>> states;
  states.reserve(options.contexts.size());
  for (const Supervised& member : options.contexts) states.push_back(member.context.shared_state());
  return Supervision(std::make_shared<detail::Supervisor>(engine_, options, states));
}

void Runtime::wait() const { static_cast<void>(wait_for(std::chrono::duration<double>::max())); }

bool Runtime::wait_for(std::chrono::duration<double> timeout) const {
  const auto deadline = detail::deadline_after(timeout);
  detail::Chores& chores = engine_->store().chores();
  // Tasks may submit to a context that has been waited for already, so go round until nothing new has come.
  for (std::optional<std::uint64_t> before;;) {
    if (!chores.drain(deadline)) return false;
    std::uint64_t seen = chores.finished();
    for (const auto& context : engine_->contexts()) {
      if (!context->flow->drain(deadline)) return false;
      seen += context->flow->finished();
    }
    if (std::exchange(before, seen) == seen) break;
  }
  for (const auto& context : engine_->contexts()) context->flow->rethrow();
  chores.rethrow();
  return true;
}

std::vector<LeaseEvent> Runtime::history() const { return engine_->history(); }
void Runtime::write_trace() const { engine_->write_trace(); }

}  // namespace smlease

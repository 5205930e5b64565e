#include <smlease/drivers/cpu/affinity.hpp>
#include <smlease/experiments/programs/program.hpp>
#include <smlease/experiments/programs/script_channel.hpp>

#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <cerrno>
#include <map>
#include <regex>
#include <system_error>
#include <utility>

namespace smlease::experiments {
namespace {

constexpr const char* kClientScript =
#include "http_client.py.inc"
    ;

/// A server on loopback. http_client.py sends it the requests from a process that is outside the server's lease, and
/// describes the lines that this exchanges with it.
class HttpProgram final : public Program {
 public:
  explicit HttpProgram(Options given) : Program(std::move(given)) {}

  void keep_client_on(const CpuSet& cpus) override {
    client_cpus_ = cpus.empty() ? detail::thread_affinity() : cpus;
    client_.confine(client_cpus_);
  }

  void send(std::size_t index, std::string_view row) override { channel().send(fmt::format("{} {}", index, row)); }

  Response response() override { return std::move(latest_); }

  [[nodiscard]] std::size_t done_ahead() const override { return done_.size(); }

 private:
  bool await_oldest(double seconds) override {
    if (!done_.contains(oldest_)) receive(seconds);
    auto entry = done_.extract(oldest_);
    if (!entry) return false;
    latest_ = std::move(entry.mapped());
    ++oldest_;
    return true;
  }

  void receive(double seconds) {
    if (const std::optional<std::string> line = channel().receive(seconds)) {
      if (line->starts_with('!')) fail(line->substr(1));
      const auto times = read_times(std::string_view(*line).substr(line->find(' ')));
      done_[std::stoull(*line)] = {times.back(), {times.begin(), times.end() - 1}};
    } else if (const auto server = group().wait_for(0)) {
      fail("its server ended with " + server->to_string());
    } else if (const auto client = client_.wait_for(0)) {
      fail("its client ended with " + client->to_string());
    }
  }

  [[nodiscard]] std::string awaited() const override { return "answer a request"; }

  /// A port that is taken is refused, or another's server would get the requests.
  [[nodiscard]] std::string free_port() const {
    const detail::FileDescriptor probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const int on = 1;
    setsockopt(probe.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_port = htons(options().settings.port);
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address;
    auto* const any = reinterpret_cast<sockaddr*>(&address);
    if (bind(probe.get(), any, size) != 0 || getsockname(probe.get(), any, &size) != 0) {
      fail(fmt::format("cannot have port {}: {}", options().settings.port, std::generic_category().message(errno)));
    }
    return std::to_string(ntohs(address.sin_port));
  }

  /// Starts both processes if need be.
  ScriptChannel& channel() try {
    if (channel_ && group().running()) return *channel_;
    const ProgramSettings& settings = options().settings;
    const std::string port = free_port();
    const int output = log().descriptor();
    ProcessOptions server{.descriptors = {{STDOUT_FILENO, output}, {STDERR_FILENO, output}}};
    for (const std::string& word : settings.run) {
      server.arguments.push_back(std::regex_replace(word, std::regex(R"(\{port\})"), port));
    }
    start(std::move(server));

    ProcessOptions client = channel_.emplace().process(interpreter(), kClientScript, output);
    client.arguments.insert(client.arguments.begin() + 1, "-I");  // A file such as http.py must not be imported.
    client.arguments.insert(client.arguments.end(), {port, settings.path});
    client_.start(std::move(client), client_cpus_);
    channel_->send(settings.parameters);
    oldest_ = 0;
    return *channel_;
  } catch (const std::system_error& error) {
    fail(error.what());
  }

  ProcessGroup client_;
  CpuSet client_cpus_;
  std::optional<ScriptChannel> channel_;
  std::size_t oldest_ = 0;  // Requests are numbered from the client's start.
  std::map<std::size_t, Response> done_;
  Response latest_;
};

}  // namespace

std::unique_ptr<Program> make_http_program(Program::Options options) {
  return std::make_unique<HttpProgram>(std::move(options));
}

}  // namespace smlease::experiments

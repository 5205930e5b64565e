#include <smlease/experiments/input/overrides.hpp>

#include <smlease/common/error.hpp>
#include <smlease/kernels/support/text.hpp>

#include <fmt/core.h>

#include <utility>
#include <vector>

namespace smlease::experiments {
namespace {

void put(Node& map, std::string_view key, Node value) {
  if (map.kind == Node::Kind::nothing) map.kind = Node::Kind::map;
  if (map.kind == Node::Kind::scalar) map = map.spelled_out("kind");
  if (map.kind != Node::Kind::map) value.fail(fmt::format("{} is a list, and has no fields", text::quote(map.key)));
  value.key = key;
  Node* old = map.find(key);
  if (value.kind == Node::Kind::nothing) {
    std::erase_if(map.children, [&](const Node& child) { return text::lower(child.key) == text::lower(key); });
  } else if (old != nullptr) {
    *old = std::move(value);
  } else {
    map.children.push_back(std::move(value));
  }
}

Node& descend(Node& map, std::string_view key, const std::string& place) {
  if (map.find(key) == nullptr) put(map, key, {.kind = Node::Kind::map, .place = place});
  return *map.find(key);
}

bool consume(std::string_view& path, const std::string& name) {
  const bool matches = path.starts_with(name + ".");
  if (matches) path.remove_prefix(name.size() + 1);
  return matches;
}

/// The tenant whose name starts `path`, which loses that name. Names may hold dots, so the longest wins.
Node& enter_tenant(Node& scenario, std::string_view& path, const Node& blamed) {
  std::vector<std::string> names;
  Node* best = nullptr;
  std::size_t length = 0;
  for (Node& tenant : descend(scenario, "tenants", blamed.place).children) {
    const Node* name = tenant.find("name");
    if (name == nullptr) continue;
    names.push_back(name->text);
    if (name->text.size() >= length && text::lower(path).starts_with(text::lower(name->text) + ".")) {
      best = &tenant;
      length = name->text.size() + 1;
    }
  }
  if (best == nullptr) blamed.fail(text::unknown("tenant", path.substr(0, path.find('.')), names));
  path.remove_prefix(length);
  return *best;
}

}  // namespace

void set_field(Node& scenario, std::string_view path, Node value) {
  Node* node = &scenario;
  if (path.find('.') != std::string_view::npos && !path.starts_with("hypervisor.")) {
    consume(path, "tenants");
    node = &enter_tenant(scenario, path, value);
  }
  const auto keys = text::words(path, ".");
  if (keys.empty() || keys.size() > kMostNesting) value.fail("expected a path such as serve.arrivals.load");
  for (std::size_t i = 0; i + 1 < keys.size(); ++i) node = &descend(*node, keys[i], value.place);
  put(*node, keys.back(), std::move(value));
}

void apply_override(Node& scenario, const std::string& assignment) {
  const std::string place = "--set " + assignment;
  const std::size_t equals = assignment.find('=');
  if (equals == std::string::npos) throw UsageError(place + ": expected path=value");
  std::string_view path = text::trim(std::string_view(assignment).substr(0, equals));
  Node value = parse_document(assignment.substr(equals + 1), place);
  if (consume(path, "sweep")) {
    put(descend(scenario, "sweep", place), path, std::move(value));
    return;
  }
  if (Node* sweep = scenario.find("sweep"); sweep != nullptr && sweep->find(path) != nullptr) put(*sweep, path, {});
  set_field(scenario, path, std::move(value));
}

}  // namespace smlease::experiments

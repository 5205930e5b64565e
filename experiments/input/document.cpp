#include <smlease/experiments/input/document.hpp>

#include <smlease/common/error.hpp>
#include <smlease/common/text.hpp>
#include <smlease/kernels/support/text_file.hpp>

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <sstream>
#include <utility>

namespace smlease::experiments {
namespace {

std::size_t own_size(const Node& node) { return 1 + (node.text.size() + node.key.size() + node.place.size()) / 256; }

/// Builds nodes from the parser's events, so that limits hold before the memory is spent.
class Builder final : public YAML::EventHandler {
 public:
  explicit Builder(const std::string& name) : name_(text::printable(name)) {}

  [[nodiscard]] std::string place(const YAML::Mark& mark) const {
    return name_.starts_with("--") ? name_ : fmt::format("{}:{}", name_, std::max(mark.line, 0) + 1);
  }
  [[nodiscard]] Node take() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // The parser starts documents for ever at a token that it cannot use.
    if (++documents_ > 2) at(mark).fail("expected one YAML document, and this is not part of it");
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { add(at(mark), anchor); }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    add({.kind = Node::Kind::scalar, .text = value, .place = place(mark), .quoted = tag == "!"}, anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) at(mark).fail("an alias cannot stand inside its own anchor");
    charge_copy(found->second, open_.size(), at(mark));
    add(found->second, YAML::NullAnchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Node::Kind::list, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Node::Kind::map, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  [[nodiscard]] Node at(const YAML::Mark& mark) const { return {.place = place(mark)}; }

  void charge(const Node& node, std::size_t depth, const Node& blamed) {
    values_ += own_size(node);
    if (values_ > kMostValues) blamed.fail(fmt::format("more than {} values, with aliases expanded", kMostValues));
    if (depth > kMostNesting) blamed.fail(fmt::format("nested more than {} deep", kMostNesting));
  }

  void charge_copy(const Node& node, std::size_t depth, const Node& blamed) {
    charge(node, depth, blamed);
    for (const Node& child : node.children) charge_copy(child, depth + 1, blamed);
  }

  void open(Node::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    open_.emplace_back(Node{.kind = kind, .place = place(mark)}, anchor);
    charge(open_.back().first, open_.size(), open_.back().first);
  }

  void close() {
    auto [node, anchor] = std::move(open_.back());
    open_.pop_back();
    if (node.kind == Node::Kind::map) node.children = pair_up(std::move(node.children));
    add(std::move(node), anchor);
  }

  void add(Node node, YAML::anchor_t anchor) {
    charge(node, open_.size(), node);
    if (anchor != YAML::NullAnchor) anchors_[anchor] = node;
    if (!open_.empty()) {
      open_.back().first.children.push_back(std::move(node));
    } else if (node.kind != Node::Kind::nothing) {
      if (root_.kind != Node::Kind::nothing) node.fail("expected one YAML document, and this is a second");
      root_ = std::move(node);
    }
  }

  /// Turns key, value, key, value into keyed values. Those merged in with `<<` give way to the map's own.
  static std::vector<Node> pair_up(std::vector<Node> flat) {
    std::vector<Node> entries;
    std::vector<Node> merged;
    std::set<std::string> seen;
    for (std::size_t i = 0; i + 1 < flat.size(); i += 2) {
      const Node& key = flat[i];
      Node& value = flat[i + 1];
      if (key.kind != Node::Kind::scalar) key.fail("a key must be a name");
      if (!seen.insert(text::lower(key.text)).second) key.fail(text::quote(key.text) + " is given twice");
      value.key = key.text;
      value.place = key.place;
      (key.text == "<<" ? merged : entries).push_back(std::move(value));
    }
    for (const Node& source : merged.empty() ? merged : merged[0].items()) {
      if (source.kind != Node::Kind::map) source.fail("only maps can be merged with '<<'");
      for (const Node& entry : source.children) {
        if (seen.insert(text::lower(entry.key)).second) entries.push_back(entry);
      }
    }
    return entries;
  }

  std::string name_;
  std::vector<std::pair<Node, YAML::anchor_t>> open_;
  std::map<YAML::anchor_t, Node> anchors_;
  Node root_{.place = place({})};
  std::size_t values_ = 0;
  int documents_ = 0;
};

std::string shown(const Node& node) {
  return node.kind == Node::Kind::nothing ? "nothing" : text::quote(node.to_string());
}

std::string subject(const Node& node) { return node.key.empty() ? "this" : text::quote(node.key); }

/// What to do about a number that is spelled as in a letter.
std::string advice(std::string_view number) {
  const bool marked = !text::to_number(number) && (text::to_number(number, '.') || text::to_number(number, ','));
  return marked ? "; use a decimal point, and no thousands separators" : "";
}

std::string advice_on_syntax(std::string_view yaml) {
  if (yaml.find("\n\t") != std::string_view::npos) return " (indent with spaces, not tabs)";
  if (yaml.find("\u00A0") != std::string_view::npos) return " (replace the no-break spaces with plain ones)";
  return yaml.find("```") != std::string_view::npos ? " (remove the lines with ```)" : "";
}

}  // namespace

void Node::fail(std::string_view cause) const {
  throw UsageError(text::printable(fmt::format("{}: {}", place, cause)));
}

const Node* Node::find(std::string_view name) const {
  if (kind != Kind::map) return nullptr;
  const auto found = std::ranges::find(children, text::lower(name), [](const Node& n) { return text::lower(n.key); });
  return found == children.end() ? nullptr : &*found;
}

Node* Node::find(std::string_view name) {
  const Node* found = std::as_const(*this).find(name);
  return found == nullptr ? nullptr : &children[found - children.data()];
}

const Node& Node::require(std::string_view name) const {
  const Node* found = find(name);
  if (found == nullptr) fail(fmt::format("'{}' is missing", name));
  return *found;
}

void Node::expect_keys(const std::vector<std::string>& known) const {
  if (kind != Kind::map) {
    fail(fmt::format("expected a map with the keys {}, not {}", fmt::join(known, ", "), shown(*this)));
  }
  for (const Node& child : children) {
    if (std::ranges::find(known, text::lower(child.key), text::lower) == known.end()) {
      if (text::to_number(child.key) && child.kind == Kind::nothing) {
        child.fail(fmt::format("a comma sets {} apart from its number; use a decimal point", text::quote(child.key)));
      }
      child.fail(text::unknown("key", child.key, known));
    }
  }
}

std::vector<Node> Node::items() const {
  if (kind == Kind::nothing || (kind == Kind::list && children.empty())) fail(subject(*this) + " is empty");
  std::vector<Node> all = kind == Kind::list ? children : std::vector{*this};
  for (Node& item : all) item.key = key;
  return all;
}

Node Node::spelled_out(std::string name) const {
  if (kind != Kind::scalar) return *this;
  return {.kind = Kind::map, .key = key, .place = place, .children = {{kind, std::move(name), text, place}}};
}

const std::string& Node::as_text() const {
  if (kind != Kind::scalar || text.empty()) fail(fmt::format("{} must be text, not {}", subject(*this), shown(*this)));
  return text;
}

double Node::as_number(double least, double most) const {
  const auto value = text::to_number(text);
  if (!value || std::isnan(*value) || *value < least || *value > most) {
    fail(fmt::format("{} must be a number from {} to {}, not {}{}", subject(*this), least, most, shown(*this),
                     advice(text)));
  }
  return *value;
}

std::int64_t Node::as_count(double least, double most) const {
  const auto value = text::to_number(text);
  if (!value || *value != std::floor(*value) || *value < least || *value > most) {
    fail(fmt::format("{} must be a whole number from {} to {}, not {}{}", subject(*this), least, most, shown(*this),
                     advice(text)));
  }
  if (text::to_number(text, ',').value_or(*value) != *value) {
    fail(fmt::format("the point in {} could mark decimals or thousands; write the number without it", shown(*this)));
  }
  return static_cast<std::int64_t>(*value);
}

bool Node::as_flag() const {
  const std::string word = text::lower(text);
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  fail(fmt::format("{} must be true or false, not {}", subject(*this), shown(*this)));
}

std::size_t Node::as_choice(std::string_view what, const std::vector<std::string>& known) const {
  const auto found = std::ranges::find(known, text::lower(as_text()), text::lower);
  if (found == known.end()) fail(text::unknown(what, text, known));
  return found - known.begin();
}

std::size_t Node::size() const {
  std::size_t sum = own_size(*this);
  for (const Node& child : children) sum += child.size();
  return sum;
}

std::string Node::to_string() const {
  if (kind == Kind::nothing || kind == Kind::scalar) return text;
  std::vector<std::string> parts;
  parts.reserve(children.size());
  for (const Node& child : children) parts.push_back((kind == Kind::map ? child.key + ": " : "") + child.to_string());
  return kind == Kind::map ? fmt::format("{{{}}}", fmt::join(parts, ", "))
                           : fmt::format("[{}]", fmt::join(parts, ", "));
}

Node parse_document(std::string yaml, const std::string& name) {
  Builder builder(name);
  if (yaml.size() > kMostDocumentBytes) {
    Node{.place = name}.fail(fmt::format("is larger than the limit of {} MiB", kMostDocumentBytes >> 20U));
  }
  // The library knows every encoding of YAML, but before 0.8 not this line end.
  if (yaml.find('\n') == std::string::npos) std::ranges::replace(yaml, '\r', '\n');
  try {
    std::istringstream stream(yaml);
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    Node{.place = builder.place(error.mark)}.fail("not valid YAML: " + error.msg + advice_on_syntax(yaml));
  }
  return builder.take();
}

Node read_document(const std::string& path) { return parse_document(text::read_file(path, kMostDocumentBytes), path); }

}  // namespace smlease::experiments

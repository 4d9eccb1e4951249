#include "framework/base/json.h"

#include <sstream>

#include "framework/base/causes.h"

namespace oarlock {
namespace {

using Json = nlohmann::json;

constexpr int kMostNesting = 256;

// Done before parsing, so that a file of brackets never becomes a tree in memory.
void RequireShallow(std::string_view text) {
  int64_t depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char byte = text[i];
    if (byte == '\\') ++i;
    if (byte == '"') quoted = !quoted;
    if (quoted) continue;
    if (byte == ']' || byte == '}') --depth;
    if (byte == '[' || byte == '{') ++depth;
    Require(depth <= kMostNesting, "the JSON nests deeper than the limit of ", kMostNesting);
  }
}

// The library allocates to destroy a list or an object, unless it is empty.
void Empty(Json& value) {
  if (auto* items = value.get_ptr<Json::array_t*>()) {
    for (Json& item : *items) Empty(item);
    items->clear();
  } else if (auto* members = value.get_ptr<Json::object_t*>()) {
    for (auto& [key, member] : *members) Empty(member);
    members->clear();
  }
}

}  // namespace

// By delegating, it has the destructor run if parsing fails. Only a stream is parsed in place.
JsonTree::JsonTree(std::string_view text) : JsonTree() {
  RequireShallow(text);
  std::istringstream stream{std::string(text)};
  try {
    stream >> root_;
  } catch (const Json::exception& error) {
    Fail("not valid JSON: ", JsonCause(error));
  }
  Require((stream >> std::ws).eof(), "not valid JSON: text follows its end");
}

JsonTree::~JsonTree() { Empty(root_); }

std::string JsonCause(const Json::exception& error) {
  constexpr size_t kMostShown = 300;
  const std::string_view what = error.what();
  return Printable(what.substr(what.find("] ") + 2, kMostShown));
}

}  // namespace oarlock

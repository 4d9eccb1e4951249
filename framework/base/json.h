// Parses JSON from files. Private: it includes the JSON library.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace oarlock {

// Owns a document. Unlike a bare nlohmann::json it needs no memory to end, so a file too large for
// memory gives an error and not an abort.
class JsonTree {
 public:
  // Fails for invalid or deeply nested text.
  explicit JsonTree(std::string_view text);
  JsonTree(const JsonTree&) = delete;
  JsonTree& operator=(const JsonTree&) = delete;
  ~JsonTree();

  nlohmann::json& root() { return root_; }

 private:
  JsonTree() = default;

  nlohmann::json root_;
};

// The library's message, without its id.
std::string JsonCause(const nlohmann::json::exception& error);

}  // namespace oarlock

// Names for the variables that outlive a run. A plan looks them up once, when it is bound; a
// variable stays at its address for as long as its scope lives.
#pragma once

#include <list>
#include <map>
#include <string>

#include "framework/tensor/variable.h"

namespace oarlock {

class Scope {
 public:
  Scope() = default;
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  // The variable of this scope itself, made if need be. It hides any in the scopes above.
  Variable& Local(const std::string& name) { return variables_[name]; }

  // Looks here, then in the scopes above. Null if there is none.
  Variable* Find(const std::string& name) {
    const auto found = variables_.find(name);
    if (found != variables_.end()) return &found->second;
    return parent_ != nullptr ? parent_->Find(name) : nullptr;
  }

  Variable& Get(const std::string& name) {
    Variable* variable = Find(name);
    if (variable == nullptr) Fail("there is no variable ", Quoted(name));
    return *variable;
  }

  // Owned by this scope.
  Scope& NewChild() {
    children_.emplace_back().parent_ = this;
    return children_.back();
  }
  void DropChildren() { children_.clear(); }

  const std::map<std::string, Variable>& variables() const { return variables_; }

 private:
  Scope* parent_ = nullptr;
  std::map<std::string, Variable> variables_;
  std::list<Scope> children_;
};

}  // namespace oarlock

#include "framework/op/registry.h"

#include <algorithm>
#include <mutex>
#include <utility>

namespace oarlock {
namespace {

std::recursive_mutex& Mutex() {
  static auto* const mutex = new std::recursive_mutex;
  return *mutex;
}

std::string Owner(const std::string& plugin) { return plugin.empty() ? "Oarlock itself" : plugin; }

}  // namespace

const Schema& OpInfo::schema() const {
  const std::scoped_lock lock(Mutex());
  if (!unbound_) {
    unbound_ = create();
    unbound_->Bind(*this, nullptr, {});
  }
  return unbound_->schema();
}

bool OpInfo::overridden() const {
  return std::ranges::any_of(kernels,
                             [&](const Kernel& kernel) { return kernel.plugin != plugin; });
}

OpOptions& OpOptions::With(Library library, Layout layout) {
  for (OpInfo* info : infos_) {
    if (info == nullptr) continue;
    const auto plain = std::ranges::find(info->kernels, DataType::kFloat32,
                                         [](const Kernel& kernel) { return kernel.key.dtype; });
    Require(plain != info->kernels.end(), info->type, " has no float32 kernel to offer as ",
            library);
    info->kernels.push_back(
        {{library, DataType::kFloat32, layout}, plain->run, nullptr, plain->plugin});
  }
  return *this;
}

OpOptions& OpOptions::HostOnly() {
  for (OpInfo* info : infos_) {
    if (info == nullptr) continue;
    std::erase_if(info->kernels, [](const Kernel& kernel) { return OnDevice(kernel.key.library); });
  }
  return *this;
}

std::vector<Registry::Pending>& Registry::pending() {
  static auto* const pending = new std::vector<Pending>;
  return *pending;
}

Registry& Registry::Get() {
  static auto* const registry = new Registry;
  registry->RunPending();
  return *registry;
}

void Registry::RunPending() {
  const std::scoped_lock lock(Mutex());
  try {
    for (const Pending& next : std::exchange(pending(), {})) {
      Require(std::string_view(next.version) == kVersion, "it was built for Oarlock ", next.version,
              ", but this is Oarlock ", kVersion, "; build it again");
      next.run(*this);
    }
  } catch (const Error&) {
    const std::string& plugin = LoadingLibrary();
    if (plugin.empty()) throw;
    std::erase_if(ops_, [&](const auto& entry) { return entry.second.plugin == plugin; });
    for (auto& [type, info] : ops_) {
      while (!info.kernels.empty() && info.kernels.back().plugin == plugin) info.kernels.pop_back();
    }
    throw;
  }
}

const OpInfo* Registry::Find(const std::string& type) const {
  const auto found = ops_.find(type);
  return found == ops_.end() ? nullptr : &found->second;
}

OpInfo& Registry::Declare(const std::string& type, std::unique_ptr<OperatorBase> (*create)(),
                          OpInfo* forward) {
  const auto [entry, added] = ops_.try_emplace(type);
  OpInfo& info = entry->second;
  Require(added, "op type ", Quoted(type), " is already registered by ", Owner(info.plugin),
          "; to give it another kernel, use Registry::AddKernel");
  info.type = type;
  info.create = create;
  info.forward = forward;
  info.plugin = LoadingLibrary();
  if (forward != nullptr) forward->gradient = &info;
  return info;
}

void Registry::AddPortable(OpInfo& info, DataType dtype,
                           void (*run)(const OperatorWithKernel&, Frame&)) {
  for (Library library : {Library::kCuda, Library::kCpu}) {
    info.kernels.push_back({{library, dtype}, run, nullptr, info.plugin});
  }
}

void Registry::AddKernel(const std::string& type, Kernel kernel) {
  Require(ops_.contains(type) && !ops_[type].kernels.empty(), "there is no op ", Quoted(type),
          " with kernels to add one to");
  OpInfo& info = ops_[type];
  kernel.plugin = LoadingLibrary();
  for (const Kernel& other : info.kernels) {
    Require(other.plugin == info.plugin || other.plugin == kernel.plugin ||
                other.key.library != kernel.key.library || other.key.dtype != kernel.key.dtype,
            type, " already has a ", kernel.key.library, " kernel for ", kernel.key.dtype, " from ",
            other.plugin);
  }
  info.kernels.push_back(std::move(kernel));
}

std::unique_ptr<OperatorBase> CreateOperator(const OpDesc& desc, OpSite site) {
  const OpInfo* info = Registry::Get().Find(desc.type);
  Require(info != nullptr,
          "there is no such op type; if it is a custom op, load it with --op_library");
  std::unique_ptr<OperatorBase> op = info->create();
  op->Bind(*info, &desc, site);
  return op;
}

}  // namespace oarlock

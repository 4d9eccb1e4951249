#include "executor/cli/command.h"

#include <absl/strings/str_split.h>

DEFINE_string(feed, "", "an .npz file with an array for each input; `oarlock check` lists them");
DEFINE_string(fetch, "", "variables to report, separated by commas");
DEFINE_string(output, "", "the file or folder to write");
DEFINE_string(params, "", "a folder with a file for each variable, or one combined file");

namespace oarlock::cli {

Names FlagGroup::List() const { return absl::StrSplit(names, ' '); }

// glog has taken the name log_dir for itself.
gflags::CommandLineFlagInfo FlagNamed(const std::string& name) {
  return gflags::GetCommandLineFlagInfoOrDie(name == "log_dir" ? "curve_dir" : name.c_str());
}

Names Items(const std::string& list) { return absl::StrSplit(list, ',', absl::SkipEmpty()); }

Model LoadModel(const Path& path) {
  if (!std::filesystem::exists(path / "main_program")) return Model::Load(path, FLAGS_params);
  const bool own_values = FLAGS_params.empty() && std::filesystem::is_directory(path / "params");
  const Path params = own_values ? path / "params" : Path(FLAGS_params);
  if (std::filesystem::exists(path / "test_program")) {
    Model test = Model::Load(path / "test_program", params);
    const auto declared = [&](const auto& name) {
      return test.program.FindVar(0, name) != nullptr;
    };
    if (std::ranges::all_of(Items(FLAGS_fetch), declared)) return test;
  }
  return Model::Load(path / "main_program", params);
}

NamedVariables Feeds() { return FLAGS_feed.empty() ? NamedVariables() : ReadNpz(FLAGS_feed); }

Names FetchNames(const Program& program) {
  return FLAGS_fetch.empty() ? program.FetchNames() : Items(FLAGS_fetch);
}

Report ToReport(const RowAccount& rows) {
  return {{"read", rows.read},
          {"used", rows.used},
          {"rejected", rows.rejected},
          {"sampled_out", rows.sampled_out}};
}

std::atomic<bool>& Signalled() {
  static std::atomic<bool> signalled = false;
  return signalled;
}

void Print(std::string_view text) {
  if (ThisRank() != 0) return;
  Require(
      std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0,
      "cannot write to standard output");
}

}  // namespace oarlock::cli

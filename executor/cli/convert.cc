#include "executor/cli/command.h"
#include "framework/program/model_files.h"

DEFINE_bool(text_program, false, "write the program as text");

namespace oarlock::cli {
namespace {

void Convert(Invocation& invocation) {
  RequireUsage(!invocation.argument.empty(), "convert needs a MODEL");
  RequireUsage(!FLAGS_output.empty(), "convert needs --output");
  const std::string bytes =
      SerializeProgram(LoadProgram(FindModel(invocation.argument).program),
                       FLAGS_text_program ? Encoding::kText : Encoding::kBinary);
  WriteFileAtomically(FLAGS_output, [&](File& file) { file.Write(bytes); });
}

}  // namespace

Command ConvertCommand() {
  return {"convert",
          "[MODEL]",
          "Writes a program in another form.",
          "The program is binary unless --text_program is given.",
          "output text_program",
          &Convert};
}

}  // namespace oarlock::cli

#include "framework/base/message.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <algorithm>

#include "framework/base/causes.h"
#include "framework/base/error.h"
#include "framework/base/files.h"

namespace oarlock {
namespace {

constexpr size_t kMostShown = 400;

struct FirstProblem final : google::protobuf::io::ErrorCollector {
  std::string text;

  void RecordError(int line, int column, std::string_view message) override {
    if (!text.empty()) return;
    text = line < 0 ? Cat(message) : Cat("line ", line + 1, ", column ", column + 1, ": ", message);
    text = Printable(text.substr(0, kMostShown));
  }
};

constexpr int kMostNesting = 32;

bool IsText(std::string_view bytes) {
  return std::ranges::none_of(bytes.substr(0, 4096), [](unsigned char byte) {
    return byte < ' ' && byte != '\n' && byte != '\r' && byte != '\t';
  });
}

}  // namespace

void ParseMessage(std::string_view bytes, std::string_view what,
                  google::protobuf::Message& message) {
  Require(!bytes.empty(), "the file is empty, but should hold ", what);
  const std::string_view text = WithoutByteOrderMark(bytes);
  if (IsText(text)) {
    FirstProblem problem;
    google::protobuf::TextFormat::Parser parser;
    parser.RecordErrorsTo(&problem);
    parser.SetRecursionLimit(kMostNesting);
    if (!parser.ParseFromString(text, &message))
      Fail("not ", what, " in text form: ", problem.text);
    return;
  }
  Require(message.ParsePartialFromString(bytes), "not ", what, ", or cut short");
  if (!message.IsInitialized()) {
    Fail("not ", what, ": it lacks ", message.InitializationErrorString().substr(0, kMostShown));
  }
}

}  // namespace oarlock

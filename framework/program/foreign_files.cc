#include "framework/program/foreign_files.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "framework/base/error.h"
#include "framework/base/files.h"

namespace oarlock {
namespace {

bool HasAt(std::string_view bytes, size_t offset, std::string_view mark) {
  return bytes.size() >= offset && bytes.substr(offset).starts_with(mark);
}

bool IsPickle(std::string_view start) {
  if (start.size() > 1 && start[0] == '\x80') return start[1] >= 2 && start[1] <= 5;
  return start.starts_with("(dp") || start.starts_with("(lp") || start.starts_with("ccopy_reg");
}

// Its first field is a small version number, and its next a string or the graph. A ProgramDesc's
// first field is a message.
bool IsOnnx(std::string_view start) {
  return start.size() > 2 && start[0] == '\x08' && start[1] > 0 && start[1] < 32 &&
         std::string_view("\x12\x1a\x22\x28\x32\x3a\x42").find(start[2]) != std::string_view::npos;
}

}  // namespace

bool HoldsJson(std::string_view start) {
  const std::string_view text = absl::StripLeadingAsciiWhitespace(WithoutByteOrderMark(start));
  // A binary program opens with a line feed and a length, which may read as a brace. A control
  // byte follows that.
  const std::string_view rest =
      absl::StripLeadingAsciiWhitespace(text.substr(text.empty() ? 0 : 1));
  return text.starts_with('{') && (rest.empty() || rest[0] >= ' ');
}

void RefuseForeignFile(std::string_view start) {
  Require(!start.empty(), "the file is empty; save or download it again");
  Require(!HasAt(start, 8, "{\"") || start[7] != '\0',
          "this is a safetensors file; load it in Paddle, and export the model with "
          "paddle.jit.save");
  Require(!IsPickle(start),
          "this is a Python pickle, as .pdparams, .pdopt, .pdiparams.info and a __model__ of 2017 "
          "are. Load it in Paddle and write it out with paddle.jit.save or "
          "paddle.static.save_inference_model; docs/paddle.md shows how to convert .pdparams");
  Require(!start.starts_with("version https://git-lfs"),
          "this is a Git LFS pointer, not the file itself; run `git lfs pull`");
  Require(!start.starts_with("/annex/objects/"),
          "this is a git-annex pointer, not the file itself; run `git annex get`");
  Require(!IsOnnx(start),
          "this is an ONNX model; use the Paddle model that it was exported from, or convert it "
          "with X2Paddle");
  Require(!start.starts_with("PK\x03\x04"),
          "this is a zip archive, as .npz and PyTorch files are too; unpack it if it holds a "
          "Paddle model");
  Require(!start.starts_with("\x1f\x8b") && !HasAt(start, 257, "ustar"),
          "this is a tar or gzip archive; unpack it first");
  const std::string_view text = absl::StripLeadingAsciiWhitespace(start);
  Require(
      !absl::StartsWithIgnoreCase(text, "<!doctype") && !absl::StartsWithIgnoreCase(text, "<html"),
      "this is a web page; download the file itself");
}

}  // namespace oarlock

#include "executor/runtime/curves.h"

#include <absl/crc/crc32c.h>
#include <absl/strings/str_format.h>
#include <google/protobuf/unknown_field_set.h>
#include <unistd.h>

#include <bit>
#include <chrono>

#include "framework/base/error.h"

namespace oarlock {
namespace {

using Message = google::protobuf::UnknownFieldSet;

// Field numbers in TensorBoard's event.proto and summary.proto.
enum EventField : uint8_t {
  kWallTime = 1,
  kStep = 2,
  kFileVersion = 3,
  kSummary = 5,
  kSessionLog = 7
};
constexpr int kSummaryValue = 1;
constexpr int kTag = 1;
constexpr int kSimpleValue = 2;
constexpr int kSessionStatus = 1;
constexpr int kSessionStart = 1;

double WallTime() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

// TensorBoard reads a folder's files in the order of their names.
Path NewFileIn(const Path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  Require(!error, "cannot make the folder ", folder.string(), ": ", error.message());
  return folder / absl::StrFormat("events.out.tfevents.%.6f.oarlock.%d", WallTime(), getpid());
}

std::string Serialize(const Message& message) {
  std::string bytes;
  Require(message.SerializeToString(&bytes), "cannot write an event");
  return bytes;
}

void WriteChecked(File& file, std::string_view bytes) {
  const uint32_t masked =
      std::rotr(static_cast<uint32_t>(absl::ComputeCrc32c(bytes)), 15) + 0xa282ead8U;
  file.Write(bytes);
  file.Write(&masked, sizeof(masked));
}

}  // namespace

Curves::Curves(const Path& folder, int64_t step) : path_(NewFileIn(folder)), file_(path_, "wb") {
  AddEvent(0, kFileVersion, "brain.Event:2");
  Message start;
  start.AddVarint(kSessionStatus, kSessionStart);
  AddEvent(step + 1, kSessionLog, Serialize(start));
  Flush();
}

void Curves::Add(const std::string& title, int64_t step, double value) {
  Message point;
  point.AddLengthDelimited(kTag, title);
  point.AddFixed32(kSimpleValue, std::bit_cast<uint32_t>(static_cast<float>(value)));
  Message summary;
  summary.AddLengthDelimited(kSummaryValue, Serialize(point));
  AddEvent(step, kSummary, Serialize(summary));
}

void Curves::AddEvent(int64_t step, int field, const std::string& content) {
  Message event;
  event.AddFixed64(kWallTime, std::bit_cast<uint64_t>(WallTime()));
  event.AddVarint(kStep, step);
  event.AddLengthDelimited(field, content);
  const std::string bytes = Serialize(event);
  const uint64_t size = bytes.size();
  WriteChecked(file_, {reinterpret_cast<const char*>(&size), sizeof(size)});
  WriteChecked(file_, bytes);
}

void Curves::Flush() {
  if (std::fflush(file_.handle()) != 0)
    Fail("cannot write ", path_.string(), ": ", std::generic_category().message(errno));
}

}  // namespace oarlock

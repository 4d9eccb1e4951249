// Parses protobuf messages from files in either encoding. Private: it includes protobuf.
#pragma once

#include <google/protobuf/message.h>

#include <string_view>

namespace oarlock {

// `what` names the expected content in errors, as in "a ProgramDesc".
void ParseMessage(std::string_view bytes, std::string_view what,
                  google::protobuf::Message& message);

}  // namespace oarlock

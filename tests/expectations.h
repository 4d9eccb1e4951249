#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include "framework/base/error.h"
#include "framework/base/files.h"

#define EXPECT_ERROR(statement, text) \
  EXPECT_THAT([&] { statement; },     \
              testing::ThrowsMessage<::oarlock::Error>(testing::HasSubstr(text)))

namespace oarlock {

// An empty folder, removed with all that it holds.
class TempFolder {
 public:
  TempFolder() { Require(mkdtemp(path_.data()) != nullptr, "cannot make ", path_); }
  ~TempFolder() { std::filesystem::remove_all(path_); }
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;

  Path operator/(const std::string& name) const { return Path(path_) / name; }
  Path Write(const std::string& name, std::string_view bytes) const {
    File(*this / name, "wb").Write(bytes);
    return *this / name;
  }

 private:
  std::string path_ = testing::TempDir() + "oarlock-XXXXXX";
};

}  // namespace oarlock

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "framework/base/error.h"
#include "framework/device/context.h"
#include "kernels/math/gemm.h"
#include "kernels/sim/memory.h"

namespace oarlock {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

struct Put {
  int64_t* out;
  int64_t value;
  void operator()(int64_t i) const { out[i] = value; }
};

struct Chain {
  int64_t* values;
  void operator()(int64_t i) const { values[i + 1] = values[i] + 1; }
};

class Sim : public testing::Test {
 protected:
  // Context::ForEach would record the body as one that every device must be able to launch.
  template <class Body>
  void Launch(int64_t count, const Body& body) {
    static const BodyType kType{typeid(Body).name(), sizeof(Body), &RunOnHost<Body>};
    device->Launch(kType, &body, count, 1);
  }
  int64_t* Allocate(int64_t count) { return static_cast<int64_t*>(device->Allocate(count * 8)); }
  template <class T>
  std::vector<T> Read(const T* from, int64_t count) {
    std::vector<T> values(count);
    context.DownloadBytes(values.data(), from, count * sizeof(T));
    return values;
  }

  std::shared_ptr<Device> device = LeaseDevice({"sim"});
  Context context{device.get()};
};
using SimDeathTest = Sim;

TEST_F(Sim, DownloadDeliversOnlyAfterWait) {
  auto* data = context.Scratch<int64_t>(1);
  Launch(1, Put{data, 7});
  int64_t host = 0;
  device->Download(&host, data, 8);
  EXPECT_EQ(host, 0);
  device->Wait();
  EXPECT_EQ(host, 7);
}

TEST_F(Sim, UploadTakesTheHostBytesAtOnce) {
  std::vector<int64_t> host{1, 2};
  const int64_t* data = context.Upload(host);
  host[0] = 9;
  EXPECT_THAT(Read(data, 2), ElementsAre(1, 2));
}

TEST_F(SimDeathTest, HostReadFaults) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const volatile int64_t* data = context.Upload(std::vector<int64_t>{1});
  device->Wait();
  EXPECT_DEATH(std::exit(static_cast<int>(*data) - 1), "");
}

TEST_F(Sim, MemoryStartsPoisonedEvenWhenReused) {
  for (int turn = 0; turn < 2; ++turn) {
    int64_t* data = Allocate(2);
    EXPECT_THAT(Read(data, 2), ElementsAre(-1, -1));
    device->Zero(data, 16);
    device->Free(data, 16);
    device->Wait();
  }
}

TEST_F(Sim, FreeWaitsItsTurnAndPoisons) {
  auto* kept = context.Upload(std::vector<int64_t>{0});
  int64_t* data = Allocate(2);
  Launch(2, Put{data, 5});
  device->Copy(kept, data, 8);
  device->Free(data, 16);
  EXPECT_THAT([&] { device->Copy(kept, data, 8); }, ThrowsMessage<Error>(HasSubstr("freed")));
  EXPECT_THAT(Read(kept, 1), ElementsAre(5));
}

TEST_F(Sim, WritesOutsideABlockNameTheBody) {
  int64_t* data = Allocate(3);
  Launch(4, Put{data, 1});
  EXPECT_THAT([&] { device->Wait(); },
              ThrowsMessage<Error>(HasSubstr("Put wrote outside a block of 24")));
  Launch(1, Put{data - 1, 1});
  device->Free(data, 24);
  EXPECT_THAT([&] { device->Wait(); }, ThrowsMessage<Error>(HasSubstr("wrote outside")));
  EXPECT_NO_THROW(device->Wait());
}

TEST_F(Sim, CopiesStayInsideTheirBlocks) {
  int64_t* data = Allocate(3);
  EXPECT_THAT([&] { device->Zero(data + 1, 24); },
              ThrowsMessage<Error>(HasSubstr("passes the end")));
  EXPECT_THAT([&] { device->Copy(data + 1, data, 16); },
              ThrowsMessage<Error>(HasSubstr("overlap")));
  device->Free(data, 24);
}

TEST_F(Sim, RefusesHostPointersButNotNumbers) {
  if (!sim::kSeesHostPointers) GTEST_SKIP() << "this compiler cannot clear padding";
  std::vector<int64_t> heap(1);
  int64_t stack = 0;
  for (int64_t* host : {heap.data(), &stack}) {
    EXPECT_THAT([&] { Launch(1, Put{host, 1}); },
                ThrowsMessage<Error>(HasSubstr("pointer to host memory")));
  }
  auto* data = context.Scratch<int64_t>(1);
  for (int bit = 0; bit < 63; ++bit) {
    Launch(1, Put{data, int64_t{1} << bit});
    Launch(1, Put{data, (int64_t{1} << bit) - 1});
  }
  EXPECT_THAT(Read(data, 1), ElementsAre((int64_t{1} << 62) - 1));
}

TEST_F(Sim, ItemsDoNotRunInOrder) {
  auto* data = context.Upload(std::vector<int64_t>(4));
  Launch(3, Chain{data});
  EXPECT_THAT(Read(data, 4), ElementsAre(0, 1, 1, 1));
}

TEST_F(Sim, ScansSortsAndMultiplies) {
  auto* keys = context.Upload(std::vector<int64_t>{3, -1, 3, 0});
  auto* values = context.Upload(std::vector<int64_t>{1, 2, 3, 4});
  context.SortPairs(keys, values, 4);
  EXPECT_THAT(Read(values, 4), ElementsAre(2, 4, 1, 3));
  context.ExclusiveScan(values, 4);
  EXPECT_THAT(Read(values, 4), ElementsAre(0, 2, 6, 7));
  const float* a = context.Upload(std::vector<float>{1, 2, 3, 4});
  auto* c = context.Scratch<float>(4);
  Gemm(context, 2, 2, 2, Matrix(a, 2), Transposed(a, 2), c);
  EXPECT_THAT(Read(c, 4), ElementsAre(5, 11, 11, 25));
}

TEST_F(Sim, ASeedHidesAboutHalfOfTheOpTypes) {
  const Backend* backend = &FindBackend("sim");
  int hidden = 0;
  int differing = 0;
  for (int i = 0; i < 400; ++i) {
    const std::string type = Cat("op", i);
    EXPECT_EQ(backend->Declines(type, "", ""), "");
    hidden += backend->Declines(type, "", "1").empty() ? 0 : 1;
    differing +=
        backend->Declines(type, "", "1").empty() != backend->Declines(type, "", "2").empty() ? 1
                                                                                             : 0;
  }
  EXPECT_NEAR(hidden, 200, 40);
  EXPECT_NEAR(differing, 200, 40);
}

}  // namespace
}  // namespace oarlock

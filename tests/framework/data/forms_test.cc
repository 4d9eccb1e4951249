// One data set in each of its forms.
#include <random>

#include "framework/data/binary_dataset.h"
#include "tests/framework/data/passes.h"

namespace oarlock {
namespace {

// A gzip member or a zstd frame, by the tool of that name.
std::string Packed(const std::string& tool, const std::string& bytes) {
  const TempFolder folder;
  const FileHandle plain = FileHandle::Open(folder.Write("plain", bytes));
  const auto source = ReadCommand(tool, "", plain.get(), nullptr);
  std::string packed;
  char buffer[4096];
  for (std::optional<size_t> got; (got = source->Read(buffer, sizeof(buffer))) != 0;)
    packed.append(buffer, got.value_or(0));
  return packed;
}

// A zstd frame of raw blocks, since the tool may be absent.
std::string ZstdFrame(std::string_view bytes) {
  std::string frame("\x28\xb5\x2f\xfd\x00\x38", 6);
  do {
    const std::string_view block = bytes.substr(0, 1 << 17);
    bytes.remove_prefix(block.size());
    const uint32_t header = block.size() << 3 | (bytes.empty() ? 1 : 0);
    frame.append(reinterpret_cast<const char*>(&header), 3).append(block);
  } while (!bytes.empty());
  return frame;
}

struct RandomData {
  explicit RandomData(uint64_t seed) : random(seed) {
    std::string kinds = "u";
    for (uint64_t i = random() % 12; i > 0; --i) kinds += "uuffdxy"[random() % 7];
    const char* feeds[] = {"", "MultiSlotInMemoryDataFeed", "SlotRecordInMemoryDataFeed"};
    desc = Slots(kinds, feeds[seed % 3], 1 + static_cast<int64_t>(random() % 700));
    desc.parse_ins_id = random() % 2 == 0;
    const uint64_t least_shift = random() % 64;
    const uint64_t most_values = 1 + random() % 20;
    while (text.size() < 300000) {
      if (desc.parse_ins_id) text += Cat("1 row", random() % 1000, ' ');
      for (const FeedSlot& slot : desc.slots) {
        const uint64_t count = slot.dense ? 2 : random() % (most_values + 1);
        text += Cat(count, ' ');
        for (uint64_t i = 0; i < count; ++i) {
          const uint64_t id = random() >> std::max(least_shift, random() % 64);
          text += slot.is_float ? Cat(static_cast<float>(id % 100000) / 7, ' ') : Cat(id, ' ');
          if (&slot == desc.slots.data()) first_ids.push_back(static_cast<int64_t>(id));
        }
      }
      text += '\n';
    }
  }

  std::mt19937_64 random;
  FeedDesc desc;
  std::string text;
  std::vector<int64_t> first_ids;
};

TEST(Forms, GiveTheSameBatchesWithAnyThreads) {
  for (uint64_t seed = 0; seed < 6; ++seed) {
    const RandomData data(seed);
    DataOptions options{.seed = seed, .sample_rate = seed % 2 == 0 ? 1 : 0.7, .shuffle = seed > 3};
    const Pass first(data.desc, {data.text}, options);
    if (seed % 6 == 0) {
      EXPECT_EQ(first.Joined(0).ToVector<int64_t>(), data.first_ids);
    }
    const std::string expected = first.Bytes();
    const std::string binary = Converted(data.desc, data.text, DataForm::kBinary);
    const std::string forms[] = {
        data.text,
        Packed("gzip -1", data.text.substr(0, 1000)) + Packed("gzip -1", data.text.substr(1000)),
        ZstdFrame(data.text), binary, ZstdFrame(binary)};
    for (const int threads : {1, 2, 7}) {
      const ThreadBudget budget(threads);
      for (const std::string& form : forms) {
        for (const bool in_memory : {false, true}) {
          options.in_memory = in_memory;
          EXPECT_TRUE(Pass(data.desc, {form}, options).Bytes() == expected)
              << "seed " << seed << ", form " << &form - forms << ", threads " << threads;
        }
      }
    }
    const std::string again = Converted(data.desc, binary, DataForm::kMultiSlotText);
    const FeedDesc plain = ConvertedDesc(data.desc, DataForm::kMultiSlotText);
    EXPECT_TRUE(Pass(plain, {again}, options).Bytes() == expected) << "seed " << seed;
  }
}

TEST(Forms, ThatAreCutOrDamagedAreRefused) {
  const FeedDesc desc = Slots("uf");
  const std::string text = "2 1 300 1 0.5\n0 2 1 2\n";
  const std::string binary = Converted(desc, text, DataForm::kBinary);
  for (size_t size = 1; size < binary.size(); ++size)
    EXPECT_ERROR(Pass(desc, {binary.substr(0, size)}), "part0") << size;
  for (size_t at = 0; at < binary.size(); ++at) {
    std::string damaged = binary;
    damaged[at] ^= 0x10;
    EXPECT_ERROR(Pass(desc, {damaged}), "part0") << at;
  }
  EXPECT_ERROR(Pass(desc, {binary + "x"}), "goes on after its end");
  EXPECT_ERROR(Pass(Slots("uu"), {binary}), "has no slot \"u1\"");
  std::string gzip = Packed("gzip", text);
  EXPECT_ERROR(Pass(desc, {gzip.substr(0, gzip.size() - 1)}), "cut short");
  gzip[gzip.size() - 5] ^= 1;
  EXPECT_ERROR(Pass(desc, {gzip}), "the gzip data is corrupt");
  EXPECT_ERROR(Pass(desc, {ZstdFrame(text).substr(0, 23)}), "cut short");
}

TEST(BinaryDataset, RefusesAColumnThatReachesOutsideItsBlock) {
  const TempFolder folder;
  const FeedDesc desc = Slots("u");
  RecordChunk chunk{1, std::vector<PackedColumn>(kRowFields + 1), std::string_view("12345678")};
  chunk.columns[kPlaceField].shortest = 1;
  chunk.columns[kRowFields] = {.shortest = 1000, .value_bytes = 8};
  WriteFileAtomically(folder / "a", [&](File& file) {
    DatasetWriter writer(file, desc);
    writer.Write(chunk);
    writer.Finish();
  });
  EXPECT_ERROR(Pass(Dataset(desc, {folder / "a"}).Read()), "a column lies outside its block");
}

TEST(PipeCommand, NeedsPermissionAndReportsItsFailure) {
  FeedDesc desc = Slots("u");
  const auto read = [&](const char* command) {
    desc.pipe_command = command;
    return Pass(desc, {"5\n6\n"}, {.allow_exec = true});
  };
  EXPECT_EQ(read("sed 's/^/1 /'")[0], "5|6");
  EXPECT_EQ(read(R"(echo 1 "${OARLOCK_FILE: -1}")")[0], "0");
  EXPECT_ERROR(Pass(desc, {"5\n"}), "--allow_exec");
  EXPECT_ERROR(read("echo 1 5; echo no more >&2; exit 3"),
               "exit 3` exited with status 3; it said:\nno more");
  EXPECT_ERROR(read("printf '1 5\\n1 12'; kill -9 $$"), "was ended by signal 9");
  EXPECT_ERROR(read("(echo 1 5; exit 4) | cat"), "exited with status 4");
  // Neither waits for the sleep.
  EXPECT_ERROR(read("echo bad; sleep 1000"), "part0:1");
  EXPECT_ERROR(read("sleep 1000 & exit 5"), "exited with status 5");
}

TEST(PipeCommand, GetsPackedFilesUnpackedAndRemoteNamesAsText) {
  const TempFolder folder;
  FeedDesc desc = Slots("u");
  desc.pipe_command = "sed 's/^/1 /'";
  const DataOptions options{.allow_exec = true};
  const Path packed = folder.Write("a.gz", Packed("gzip", "5\n6\n"));
  EXPECT_EQ(Pass(Dataset(desc, {packed}, options).Read())[0], "5|6");
  desc.pipe_command = "echo 1 ${#OARLOCK_FILE}";
  const Names remote = ExpandDataFiles({"store://$(echo a); b"});
  EXPECT_EQ(Pass(Dataset(desc, remote, options).Read())[0], "20");
  EXPECT_ERROR(Pass(Dataset(Slots("u"), remote).Read()), "needs a pipe_command");
}

}  // namespace
}  // namespace oarlock

#include "framework/tensor/stream.h"

#include <sys/mman.h>

#include "proto/framework.pb.h"

namespace oarlock {
namespace {

constexpr int64_t kAlignment = 64;
constexpr int64_t kLeastMappedBytes = int64_t{4} << 20;

template <class T>
void WriteNumber(File& file, T value) {
  file.Write(&value, sizeof(value));
}

void WriteData(File& file, const Tensor& tensor, bool aligned) {
  Require(tensor.has_value() && tensor.layout() == Layout::kPlain, "cannot write a ", tensor);
  proto::VarType::TensorDesc desc;
  desc.set_data_type(static_cast<proto::VarType::Type>(tensor.dtype()));
  for (int64_t size : tensor.dims()) desc.add_dims(size);
  if (aligned && tensor.bytes() >= kLeastMappedBytes) {
    constexpr int kUnusedField = 15;  // its tag and its length take a byte each
    const auto end =
        static_cast<int64_t>(ftello(file.handle()) + 2 * sizeof(int32_t) + desc.ByteSizeLong() + 2);
    desc.mutable_unknown_fields()->AddLengthDelimited(kUnusedField,
                                                      std::string(-end & (kAlignment - 1), '\0'));
  }
  const std::string header = desc.SerializeAsString();
  WriteNumber<uint32_t>(file, 0);
  WriteNumber(file, static_cast<int32_t>(header.size()));
  file.Write(header);
  file.Write(tensor.OnHost().raw(), tensor.bytes());
}

}  // namespace

void RequireValidBools(const Tensor& tensor) {
  if (tensor.dtype() != DataType::kBool) return;
  const std::span bytes(static_cast<const uint8_t*>(tensor.raw()), tensor.bytes());
  Require(std::ranges::all_of(bytes, [](uint8_t byte) { return byte <= 1; }), "a ", tensor,
          " holds a byte that is neither 0 nor 1");
}

void WriteLoD(File& file, const LoD& lod) {
  WriteNumber<uint64_t>(file, lod.levels());
  for (int level = 0; level < lod.levels(); ++level) {
    const std::span offsets(lod[level]);
    WriteNumber<uint64_t>(file, offsets.size_bytes());
    file.Write(offsets.data(), offsets.size_bytes());
  }
}

void WriteVariable(File& file, const Variable& variable, bool aligned) {
  WriteNumber<uint32_t>(file, 0);
  if (variable.Is<SelectedRows>()) {
    const auto& sparse = variable.Get<SelectedRows>();
    WriteNumber(file, sparse.rows.numel());
    file.Write(sparse.rows.OnHost().raw(), sparse.rows.bytes());
    WriteNumber(file, sparse.height);
  } else {
    WriteLoD(file, variable.Get<Tensor>().lod());
  }
  WriteData(file, variable.tensor(), aligned);
}

StreamReader::StreamReader(const Path& path, bool maps) : file_(path, "rb"), maps_(maps) {
  Require(std::filesystem::is_regular_file(path), path.string(), " is not a regular file");
  remaining_ = static_cast<int64_t>(std::filesystem::file_size(path));
}

void StreamReader::Take(void* to, int64_t bytes, const char* what) {
  Require(bytes <= remaining_ && std::cmp_equal(file_.Read(to, bytes), bytes),
          "the file ends inside ", what);
  remaining_ -= bytes;
}

void StreamReader::Skip(int64_t bytes) {
  Require(fseeko(file_.handle(), bytes, SEEK_CUR) == 0, "cannot seek in the file");
  remaining_ -= bytes;
}

template <class T>
T StreamReader::Number(const char* what) {
  T value{};
  Take(&value, sizeof(value), what);
  return value;
}

int64_t StreamReader::Count(int64_t item_bytes, const char* what) {
  const auto count = Number<uint64_t>(what);
  Require(std::cmp_less_equal(count, remaining_ / item_bytes), what, " is ", count, ", but only ",
          remaining_, " bytes follow");
  return static_cast<int64_t>(count);
}

void StreamReader::Version() {
  const auto version = Number<uint32_t>("a tensor's version");
  Require((version & 0xff) != 0x80,
          "this is a Python pickle (as .pdparams and .pdopt files are), not a tensor stream; load "
          "it in Paddle and write it out with paddle.static.save_vars");
  Require(version == 0, "not a Paddle tensor stream: its version reads as ", version, ", not 0");
}

LoD StreamReader::ReadLoD() {
  std::vector<Offsets> levels;
  for (int64_t left = Count(16, "the number of LoD levels"); left > 0; --left) {
    const int64_t bytes = Count(1, "the size of a LoD level");
    Require(bytes > 0 && bytes % 8 == 0, "a LoD level cannot have ", bytes, " bytes");
    Take(levels.emplace_back(bytes / 8).data(), bytes, "a LoD level");
  }
  return LoD(std::move(levels));
}

Tensor StreamReader::Header() {
  Version();
  const auto size = Number<int32_t>("a tensor's header");
  Require(size >= 0 && size <= 1024, "a tensor's header cannot have ", size, " bytes");
  std::string header(size, '\0');
  Take(header.data(), size, "a tensor's header");
  proto::VarType::TensorDesc desc;
  Require(desc.ParsePartialFromString(header) && desc.IsInitialized(),
          "a tensor's header is damaged");
  const Dims dims(std::span(desc.dims().data(), desc.dims().size()));
  Require(dims.known(), "a stored tensor cannot have dims ", dims);
  Tensor tensor;
  tensor.Resize(DataTypeFromCode(desc.data_type()), dims);
  Require(tensor.bytes() <= remaining_, "the file is cut short: a ", tensor, " needs ",
          tensor.bytes(), " bytes, but only ", remaining_, " follow");
  return tensor;
}

Tensor StreamReader::Fill(Tensor tensor) {
  const int64_t start = maps_ ? ftello(file_.handle()) : 0;
  if (maps_ && tensor.bytes() >= kLeastMappedBytes && tensor.bytes() <= remaining_ &&
      start % kAlignment == 0) {
    const size_t size = start + tensor.bytes();
    void* pages =
        mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fileno(file_.handle()), 0);
    Require(pages != MAP_FAILED, "cannot map the file");
    tensor.UseBuffer(std::make_shared<Buffer>(Place(), static_cast<char*>(pages) + start,
                                              tensor.bytes(), [=] { munmap(pages, size); }));
    Skip(tensor.bytes());
    RequireValidBools(tensor);
    return tensor;
  }
  tensor.Allocate();
  Take(tensor.mutable_raw(), tensor.bytes(), "a tensor's data");
  RequireValidBools(tensor);
  return tensor;
}

Tensor StreamReader::ReadTensor() {
  Version();
  LoD lod = ReadLoD();
  Tensor tensor = Fill(Header());
  tensor.set_lod(std::move(lod));
  return tensor;
}

Tensor StreamReader::ReadPart(int64_t offset, const Dims& dims) {
  Version();
  ReadLoD();
  const Tensor whole = Header();
  Require(offset >= 0 && dims.known() && dims.numel() <= whole.numel() - offset, "dims ", dims,
          " at element ", offset, " are not within the stored ", whole);
  const int64_t before = offset * SizeOf(whole.dtype());
  Skip(before);
  Tensor part = Fill(Tensor(whole.dtype(), dims));
  Skip(whole.bytes() - before - part.bytes());
  return part;
}

SelectedRows StreamReader::ReadSelectedRows() {
  Version();
  SelectedRows sparse;
  sparse.rows = Fill(Tensor(DataType::kInt64, {Count(8, "the number of rows")}));
  sparse.height = Number<int64_t>("the height");
  sparse.values = Fill(Header());
  RequireValid(sparse);
  return sparse;
}

}  // namespace oarlock

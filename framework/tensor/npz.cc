#include "framework/tensor/npz.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <miniz/miniz.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <set>
#include <system_error>

#include "framework/base/causes.h"

namespace oarlock {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
// Deflate cannot do better.
constexpr uint64_t kMostExpansion = 1040;

constexpr std::pair<std::string_view, DataType> kCodes[] = {
    {"b1", DataType::kBool},    {"i1", DataType::kInt8},     {"u1", DataType::kUInt8},
    {"i2", DataType::kInt16},   {"i4", DataType::kInt32},    {"i8", DataType::kInt64},
    {"f2", DataType::kFloat16}, {"u2", DataType::kBFloat16}, {"f4", DataType::kFloat32},
    {"f8", DataType::kFloat64}, {"u8", DataType::kInt64}};

// What stands between `open` and `close` after `key`, in the Python literal that heads an array.
std::string_view Field(std::string_view header, std::string_view key, char open, char close) {
  const size_t begin = header.find(open, std::min(header.find(key), header.size()) + key.size());
  const size_t end = begin == std::string_view::npos ? begin : header.find(close, begin + 1);
  Require(end != std::string_view::npos, "the array's header lacks ", key);
  return header.substr(begin + 1, end - begin - 1);
}

void CopyFromFortranOrder(std::string_view from, Tensor& tensor) {
  const int64_t size = SizeOf(tensor.dtype());
  const Dims strides = tensor.dims().Strides();
  auto* to = static_cast<char*>(tensor.mutable_raw());
  for (int64_t i = 0; i < tensor.numel(); ++i) {
    int64_t at = 0;
    int64_t rest = i;
    for (int axis = 0; axis < tensor.rank(); ++axis) {
      at += rest % tensor.dims()[axis] * strides[axis];
      rest /= tensor.dims()[axis];
    }
    memcpy(to + at * size, &from[i * size], size);
  }
}

Tensor ParseArray(std::string_view bytes) {
  Require(bytes.size() >= 12 && bytes.starts_with(kMagic), "not a NumPy array");
  const size_t length_bytes = bytes[6] == 1 ? 2 : 4;
  size_t length = 0;
  memcpy(&length, &bytes[8], length_bytes);
  Require(8 + length_bytes + length <= bytes.size(), "the array's header is cut short");
  const std::string_view header = bytes.substr(8 + length_bytes, length);
  const std::string_view data = bytes.substr(8 + length_bytes + length);

  const std::string_view code = Field(header, "'descr'", '\'', '\'');
  const auto* type = std::ranges::find_if(
      kCodes, [&](const auto& entry) { return code.size() == 3 && code.ends_with(entry.first); });
  Require(type != std::end(kCodes), "NumPy type ", Quoted(code), " is not supported",
          code.ends_with('O') ? "; store ragged data as flat values with NAME.lod0 offsets" : "");
  Dims dims;
  for (std::string_view word :
       absl::StrSplit(Field(header, "'shape'", '(', ')'), ',', absl::SkipWhitespace())) {
    dims.push_back(0);
    Require(absl::SimpleAtoi(word, &dims.back()) && dims.back() >= 0, "the shape is damaged");
  }
  const int64_t size = SizeOf(type->second);
  Require(DimMul(dims.numel(), size) == std::ssize(data), "a ", type->second, dims, " cannot have ",
          data.size(), " bytes");

  Tensor tensor(type->second, dims);
  auto* to = static_cast<char*>(tensor.mutable_raw());
  if (Field(header, "'fortran_order'", ':', ',').ends_with("True")) {
    CopyFromFortranOrder(data, tensor);
  } else {
    std::ranges::copy(data, to);
  }
  if (code[0] == '>') {
    for (int64_t i = 0; i < tensor.numel(); ++i) std::reverse(to + i * size, to + (i + 1) * size);
  }
  if (tensor.dtype() == DataType::kBool) {
    std::transform(to, to + tensor.numel(), to, [](char byte) { return byte != 0; });
  }
  return tensor;
}

std::string FormatArray(const Tensor& tensor) {
  Require(tensor.has_value() && tensor.layout() == Layout::kPlain, "cannot write a ", tensor);
  const auto* type = std::ranges::find(kCodes, tensor.dtype(), [](auto& e) { return e.second; });
  std::string header = Cat("{'descr': '", SizeOf(tensor.dtype()) == 1 ? '|' : '<', type->first,
                           "', 'fortran_order': False, 'shape': (", Join(tensor.dims()),
                           tensor.rank() == 1 ? "," : "", "), }");
  header.append(63 - (10 + header.size()) % 64, ' ') += '\n';
  std::string bytes = Cat(kMagic, '\1', '\0', static_cast<char>(header.size() & 0xff),
                          static_cast<char>(header.size() >> 8), header);
  if (tensor.numel() > 0)
    bytes.append(static_cast<const char*>(tensor.OnHost().raw()), tensor.bytes());
  return bytes;
}

std::string Problem(const mz_zip_archive& zip) {
  if (zip.m_last_error == MZ_ZIP_FILE_WRITE_FAILED || zip.m_last_error == MZ_ZIP_FILE_CLOSE_FAILED)
    return std::generic_category().message(errno);
  return mz_zip_get_error_string(zip.m_last_error);
}

// The name in an entry's statistics is cut short.
std::string KeyOf(mz_zip_archive& zip, mz_uint entry) {
  std::string name(mz_zip_reader_get_filename(&zip, entry, nullptr, 0), '\0');
  mz_zip_reader_get_filename(&zip, entry, name.data(), name.size());
  name.resize(std::strlen(name.c_str()));
  return std::string(absl::StripSuffix(name, ".npy"));
}

// NumPy must give the key back as it is, and unpacking the archive must stay in one folder.
void RequireKey(const std::string& key) {
  Require(Printable(key) == key && !key.starts_with('/') && !absl::StrContains('/' + key, "/../"),
          Quoted(key),
          " cannot be a key of an .npz file, which must be printable UTF-8 and lead to no other "
          "folder");
}

std::map<std::string, Tensor> ReadArrays(File& file) {
  mz_zip_archive zip{};
  if (mz_zip_reader_init_cfile(&zip, file.handle(), 0, 0) == 0) {
    Fail("not an .npz archive (", Problem(zip), "); write it with numpy.savez");
  }
  const absl::Cleanup close = [&] { mz_zip_reader_end(&zip); };
  std::map<std::string, Tensor> arrays;
  uint64_t unclaimed = zip.m_archive_size;  // entries that share their bytes would multiply them
  for (mz_uint i = 0; i < mz_zip_reader_get_num_files(&zip); ++i) {
    mz_zip_archive_file_stat entry{};
    if (mz_zip_reader_file_stat(&zip, i, &entry) == 0) Fail("damaged archive: ", Problem(zip));
    const std::string key = KeyOf(zip, i);
    Require(!arrays.contains(key), "the archive holds ", Quoted(key), " twice");
    arrays[key] = Within(Quoted(key), [&] {
      Require(entry.m_comp_size <= unclaimed &&
                  entry.m_uncomp_size / kMostExpansion <= entry.m_comp_size,
              "its declared size is more than the archive can hold");
      unclaimed -= entry.m_comp_size;
      Buffer bytes;
      bytes.Reserve(entry.m_uncomp_size);
      if (mz_zip_reader_extract_to_mem(&zip, i, bytes.mutable_data(), bytes.capacity(), 0) == 0) {
        Fail("damaged: ", Problem(zip));
      }
      return ParseArray({reinterpret_cast<const char*>(bytes.data()), bytes.capacity()});
    });
  }
  return arrays;
}

Variable Assemble(const std::string& name, Tensor values, std::map<std::string, Tensor>& arrays) {
  const auto take = [&](const std::string& suffix) -> std::optional<std::vector<int64_t>> {
    const auto part = arrays.extract(Cat(name, '.', suffix));
    if (!part) return std::nullopt;
    Require((!IsFloat(part.mapped().dtype()) || part.mapped().numel() == 0) &&
                part.mapped().rank() <= 1,
            "its .", suffix, " must be a list of integers, but is ", part.mapped());
    return part.mapped().ToVector<int64_t>();
  };
  if (const auto rows = take("rows")) {
    const auto height = take("height");
    Require(height && height->size() == 1, "it has .rows, and needs one number as .height");
    SelectedRows sparse{Tensor::FromVector(*rows), std::move(values), height->front()};
    RequireValid(sparse);
    return sparse;
  }
  std::vector<Offsets> levels;
  while (auto level = take(Cat("lod", levels.size()))) levels.push_back(std::move(*level));
  values.set_lod(LoD(std::move(levels)));
  return values;
}

}  // namespace

NamedVariables ReadNpz(const Path& path) {
  File file(path, "rb");
  return WhileReading(path.string(), [&] {
    std::map<std::string, Tensor> arrays = ReadArrays(file);
    NamedVariables variables;
    while (!arrays.empty()) {  // NAME sorts before NAME.lod0
      auto entry = arrays.extract(arrays.begin());
      variables[entry.key()] = Within(
          Quoted(entry.key()), [&] { return Assemble(entry.key(), entry.mapped(), arrays); });
    }
    return variables;
  });
}

void WriteNpz(const Path& path, const NamedVariables& variables, Sync sync) {
  const auto write = [&](File& file) {
    mz_zip_archive zip{};
    const auto check = [&](mz_bool done) {
      if (done == 0) Fail("cannot write ", path.string(), ": ", Problem(zip));
    };
    check(mz_zip_writer_init_cfile(&zip, file.handle(), MZ_ZIP_FLAG_WRITE_ZIP64));
    const absl::Cleanup close = [&] { mz_zip_writer_end(&zip); };
    std::set<std::string> keys;
    const auto add = [&](const std::string& key, const Tensor& tensor) {
      RequireKey(key);
      Require(keys.insert(key).second, Quoted(key), " names both a variable and a part of another");
      const std::string bytes = Within(Quoted(key), [&] { return FormatArray(tensor); });
      MZ_TIME_T stamp = 946684800;  // fixed, so that equal results are equal files
      check(mz_zip_writer_add_mem_ex_v2(&zip, Cat(key, ".npy").c_str(), bytes.data(), bytes.size(),
                                        nullptr, 0, MZ_NO_COMPRESSION, 0, 0, &stamp, nullptr, 0,
                                        nullptr, 0));
    };
    for (const auto& [name, variable] : variables) {
      Require(variable.has_tensor(), Quoted(name), " is a ", variable, ", which .npz cannot hold");
      add(name, variable.tensor());
      const LoD& lod = variable.tensor().lod();
      for (int level = 0; level < lod.levels(); ++level) {
        add(Cat(name, ".lod", level), Tensor::FromVector(lod[level]));
      }
      if (variable.Is<SelectedRows>()) {
        add(name + ".rows", variable.Get<SelectedRows>().rows);
        add(name + ".height", Tensor::FromScalar(variable.Get<SelectedRows>().height));
      }
    }
    check(mz_zip_writer_finalize_archive(&zip));
  };
  WriteFileAtomically(path, write, sync);
}

}  // namespace oarlock

// Paddle's stream format, which parameter files hold. Every size in a stream is checked against the
// length of the file before anything is allocated.
#pragma once

#include <cstdint>

#include "framework/base/files.h"
#include "framework/tensor/variable.h"

namespace oarlock {

// For a tensor whose bytes came from a file.
void RequireValidBools(const Tensor& tensor);

void WriteLoD(File& file, const LoD& lod);
// A dense tensor in plain layout, or a SelectedRows, from any place.
// With `aligned`, a large tensor's header is padded by a field that readers skip, so that it can be
// mapped.
void WriteVariable(File& file, const Variable& variable, bool aligned = false);

// Reads streams that follow one another. Nothing in a stream tells its kind.
class StreamReader {
 public:
  // With `maps`, aligned tensors share the file's pages until they are written, so it must not
  // change.
  explicit StreamReader(const Path& path, bool maps = false);

  int64_t remaining() const { return remaining_; }

  LoD ReadLoD();
  Tensor ReadTensor();
  // `dims.numel()` elements of the next tensor, starting at element `offset`, without its LoD.
  Tensor ReadPart(int64_t offset, const Dims& dims);
  SelectedRows ReadSelectedRows();

 private:
  void Take(void* to, int64_t bytes, const char* what);
  void Skip(int64_t bytes);
  template <class T>
  T Number(const char* what);
  int64_t Count(int64_t item_bytes, const char* what);
  void Version();
  // A tensor with dims and no memory; the file is left at its data.
  Tensor Header();
  Tensor Fill(Tensor tensor);

  File file_;
  int64_t remaining_;
  bool maps_;
};

}  // namespace oarlock

#include "framework/tensor/dlpack.h"

#include <dlpack/dlpack.h>

#include "framework/device/device.h"

namespace oarlock {
namespace {

DLDataType TypeFor(DataType dtype) {
  const DLDataTypeCode code = dtype == DataType::kBool       ? kDLBool
                              : dtype == DataType::kBFloat16 ? kDLBfloat
                              : dtype == DataType::kUInt8    ? kDLUInt
                              : IsFloat(dtype)               ? kDLFloat
                                                             : kDLInt;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * SizeOf(dtype)), 1};
}

DataType TypeFrom(DLDataType type) {
  for (DataType dtype : kDataTypes) {
    const DLDataType ours = TypeFor(dtype);
    if (ours.code == type.code && ours.bits == type.bits && type.lanes == 1) return dtype;
  }
  Fail("DLPack type code ", type.code, " of ", type.bits, " bits is not supported");
}

Place PlaceFrom(DLDevice where, Device* device) {
  if (where.device_type == kDLCPU) return {};
  if (where.device_type == kDLCUDAHost) return device != nullptr ? Place::Pinned(*device) : Place();
  Require(where.device_type == kDLCUDA, "DLPack device type ", static_cast<int>(where.device_type),
          " is not supported");
  Require(device != nullptr && device->ordinal() == where.device_id,
          "the tensor is on cuda:", where.device_id, ", which was not given as its device");
  return Place::Of(device);
}

bool HasStrides(const DLTensor& tensor, const Dims& strides) {
  for (int axis = 0; axis < tensor.ndim; ++axis) {
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != strides[axis]) return false;
  }
  return true;
}

struct Exported {
  Tensor tensor;
  Dims dims;
  Dims strides;
  DLManagedTensorVersioned managed = {.dl_tensor = {.device = {kDLCPU, 0}}};
};

}  // namespace

DLManagedTensorVersioned* ToDLPack(const Tensor& tensor) {
  Require(tensor.has_value(), "a tensor that holds no value cannot be exported");
  const Place place = tensor.place();
  if (!place.on_host()) place.device->Wait();
  auto* held = new Exported{tensor, tensor.dims(), StridesOf(tensor.dims(), tensor.layout())};
  const DLDevice where = place.kind == Place::kCpu ? DLDevice{kDLCPU, 0}
                         : place.kind == Place::kPinned
                             ? DLDevice{kDLCUDAHost, 0}
                             : DLDevice{kDLCUDA, place.device->ordinal()};
  held->managed = {
      .version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
      .manager_ctx = held,
      .deleter =
          [](DLManagedTensorVersioned* self) { delete static_cast<Exported*>(self->manager_ctx); },
      .flags = 0,
      .dl_tensor = {held->tensor.mutable_raw(), where, tensor.rank(), TypeFor(tensor.dtype()),
                    held->dims.begin(), held->strides.begin(), 0}};
  return &held->managed;
}

Tensor FromDLPack(DLManagedTensorVersioned* managed, Device* device) {
  Require(managed->version.major == DLPACK_MAJOR_VERSION, "DLPack version ", managed->version.major,
          " is not supported");
  const DLTensor& from = managed->dl_tensor;
  const Dims dims(std::span(from.shape, from.ndim));
  Require(dims.known(), "the DLPack tensor has dims ", dims);
  Tensor tensor;
  tensor.Resize(TypeFrom(from.dtype), dims);
  if (from.strides != nullptr && tensor.numel() > 0 && !HasStrides(from, dims.Strides())) {
    Require(dims.rank() == 4 && HasStrides(from, StridesOf(dims, Layout::kChannelsLast)),
            "the DLPack tensor is not contiguous: dims ", dims, " have strides ",
            std::span(from.strides, from.ndim));
    tensor.set_layout(Layout::kChannelsLast);
  }
  tensor.UseBuffer(std::make_shared<Buffer>(PlaceFrom(from.device, device),
                                            static_cast<char*>(from.data) + from.byte_offset,
                                            tensor.bytes(), [managed] {
                                              if (managed->deleter != nullptr)
                                                managed->deleter(managed);
                                            }));
  return tensor;
}

}  // namespace oarlock

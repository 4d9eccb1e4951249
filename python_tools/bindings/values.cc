// Variables to and from NumPy. Its C API is used directly, since that costs a tenth of DLPack.
#include "python_tools/bindings/bindings.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

namespace oarlock::python {
namespace {

// As in Paddle, uint16 stands for bfloat16.
constexpr std::pair<DataType, int> kNumPyTypes[] = {
    {DataType::kFloat32, NPY_FLOAT32}, {DataType::kInt64, NPY_INT64},
    {DataType::kInt32, NPY_INT32},     {DataType::kFloat64, NPY_FLOAT64},
    {DataType::kBool, NPY_BOOL},       {DataType::kInt8, NPY_INT8},
    {DataType::kUInt8, NPY_UINT8},     {DataType::kInt16, NPY_INT16},
    {DataType::kFloat16, NPY_FLOAT16}, {DataType::kBFloat16, NPY_UINT16},
    {DataType::kInt64, NPY_LONGLONG}};

PyArrayObject* AsArray(nb::handle value) { return reinterpret_cast<PyArrayObject*>(value.ptr()); }

// kNone unless it is a row-major array of a type that tensors have.
DataType TypeOf(nb::handle value) {
  if (!PyArray_CheckExact(value.ptr()) || !PyArray_ISCARRAY_RO(AsArray(value)))
    return DataType::kNone;
  for (const auto& [ours, theirs] : kNumPyTypes) {
    if (theirs == PyArray_TYPE(AsArray(value))) return ours;
  }
  return DataType::kNone;
}

Dims DimsOf(nb::handle value) {
  return Dims(std::span<const int64_t>(PyArray_DIMS(AsArray(value)), PyArray_NDIM(AsArray(value))));
}

Tensor BorrowArray(nb::handle value) {
  const DataType dtype = TypeOf(value);
  if (dtype == DataType::kNone) Fail("a tensor cannot hold ", nb::str(value.attr("dtype")).c_str());
  Tensor tensor;
  tensor.Resize(dtype, DimsOf(value));
  tensor.UseBuffer(
      std::make_shared<Buffer>(Place(), PyArray_DATA(AsArray(value)), tensor.bytes(), [] {}));
  return tensor;
}

nb::object ToArray(const Tensor& tensor) {
  auto held = std::make_unique<Tensor>(tensor);
  held->Allocate();
  const int type =
      std::ranges::find(kNumPyTypes, tensor.dtype(), &std::pair<DataType, int>::first)->second;
  nb::object array = nb::steal(
      PyArray_SimpleNewFromData(tensor.rank(), tensor.dims().begin(), type, held->mutable_raw()));
  if (!array.is_valid()) throw nb::python_error();
  nb::capsule owner(held.release(), [](void* kept) noexcept { delete static_cast<Tensor*>(kept); });
  PyArray_SetBaseObject(AsArray(array), owner.release().ptr());
  return array;
}

nb::object Class(const char* name) { return nb::module_::import_("oarlock.values").attr(name); }

template <class... Parts>
nb::object New(const char* name, const Parts&... parts) {
  const nb::object type = Class(name);
  return InPython([&] { return type(parts...); });
}

nb::object TensorToPython(const Tensor& tensor) {
  if (!tensor.has_value()) return nb::none();
  return tensor.lod().empty() ? ToArray(tensor) : New("Tensor", ToArray(tensor), tensor.lod());
}

using Integers = std::vector<int64_t>;

Integers ToIntegers(nb::handle array) { return BorrowArray(array).ToVector<int64_t>(); }

void BindLoD(nb::module_& m) {
  nb::class_<LoD>(m, "LoD")
      .def("__init__",
           [](LoD* lod, const nb::list& levels) {
             std::vector<Offsets> offsets;
             for (const nb::handle level : levels) offsets.push_back(ToIntegers(level));
             new (lod) LoD(std::move(offsets));
           })
      .def("offsets", [](const LoD& lod) {
        nb::list levels;
        for (int level = 0; level < lod.levels(); ++level)
          levels.append(ToArray(Tensor::FromVector(lod[level])));
        return levels;
      });
}

}  // namespace

std::optional<Tensor> BorrowAsItIs(nb::handle value, const TensorType& type,
                                   std::vector<nb::object>& kept) {
  static const nb::handle kRagged = Class("Tensor").release();
  const bool ragged = type.lod_levels > 0;
  if (ragged && !value.type().is(kRagged)) return std::nullopt;
  const nb::object& array =
      kept.emplace_back(ragged ? nb::getattr(value, "values") : nb::borrow(value));
  if (TypeOf(array) != type.dtype) return std::nullopt;
  // The ids of sequences usually lack their last axis of 1.
  const Dims given = DimsOf(array);
  const Dims dims =
      ragged && given.rank() == 1 && type.dims == Dims{kUnknown, 1} ? Dims{given[0], 1} : given;
  if (!Agree(dims, type.dims)) return std::nullopt;
  Tensor tensor = BorrowArray(array).Reshaped(dims);
  if (ragged) tensor.set_lod(nb::cast<LoD>(value.attr("lod").attr("_native")));
  return tensor;
}

Variable Borrow(nb::handle value) {
  if (!nb::isinstance<nb::tuple>(value)) return BorrowArray(value);
  const auto parts = nb::borrow<nb::tuple>(value);
  Tensor tensor = BorrowArray(parts[0]);
  if (parts.size() == 2) {
    tensor.set_lod(nb::cast<LoD>(parts[1]));
    return tensor;
  }
  SelectedRows sparse{BorrowArray(parts[1]), tensor, nb::cast<int64_t>(parts[2])};
  RequireValid(sparse);
  return sparse;
}

nb::object ToPython(const Variable& variable) {
  if (variable.Is<SelectedRows>()) {
    const auto& sparse = variable.Get<SelectedRows>();
    return New("SelectedRows", ToArray(sparse.rows), ToArray(sparse.values), sparse.height);
  }
  if (!variable.Is<TensorArray>()) return TensorToPython(variable.Get<Tensor>());
  nb::list elements;
  for (const Tensor& element : variable.Get<TensorArray>())
    elements.append(TensorToPython(element.has_value() ? element.CopyTo({}) : element));
  return elements;
}

void BindValues(nb::module_& m) {
  if (_import_array() < 0) throw nb::python_error();
  BindLoD(m);
}

}  // namespace oarlock::python

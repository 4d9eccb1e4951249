#include "kernels/tensor/fill.h"

#include "kernels/tensor/cast.h"
#include "kernels/tensor/elements.h"

namespace oarlock {

void FillElements(Context& context, int64_t element_bytes, void* to, int64_t n,
                  const void* host_value) {
  VisitSize(element_bytes, [&]<class T>(T value) {
    memcpy(&value, host_value, sizeof(T));
    if (value == 0) return context.ZeroBytes(to, n * element_bytes);
    context.ForEach(n, FillBody<T>{static_cast<T*>(to), value}, 1);
  });
}

void Fill(Context& context, DataType dtype, void* to, int64_t n, double value) {
  VisitType(dtype, [&]<class T>(T) { Fill(context, static_cast<T*>(to), n, Converted<T>(value)); });
}

}  // namespace oarlock

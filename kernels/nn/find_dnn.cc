#include "kernels/nn/find_dnn.h"

#include "kernels/onednn/dnn.h"

namespace oarlock {

Dnn* FindDnn(Context& context) {
  if (context.library() == Library::kOneDnn) return &onednn::TheDnn();
  return context.library() == Library::kCudnn && !context.on_host() ? context.device()->dnn()
                                                                    : nullptr;
}

}  // namespace oarlock

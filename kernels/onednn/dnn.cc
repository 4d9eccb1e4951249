#include "kernels/onednn/dnn.h"

#include <array>
#include <cmath>
#include <oneapi/dnnl/dnnl.hpp>
#include <span>

#include "framework/base/parallel.h"
#include "framework/base/team.h"
#include "framework/device/buffer.h"
#include "kernels/nn/shape_cache.h"
#include "kernels/nn/window.h"

namespace oarlock::onednn {
namespace {

using Desc = dnnl::memory::desc;
using Sizes = dnnl::memory::dims;
using Tag = dnnl::memory::format_tag;
using dnnl::prop_kind;
constexpr auto kFloat = dnnl::memory::data_type::f32;

const dnnl::engine& Cpu() {
  static const auto* const engine = new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return *engine;
}

// With scratch memory of its own, a primitive could run on only one thread at a time.
dnnl::primitive_attr Shareable() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  return attributes;
}

// Each thread's temporary memory. It is not the framework's, whose allocator tests replace.
enum Use : uint8_t { kScratchpad, kWeights, kWorkspace, kValues };

void* Temporary(Use use, size_t bytes) {
  struct alignas(64) Line {
    std::byte bytes[64];
  };
  thread_local std::array<std::vector<Line>, kValues + 1> blocks;
  std::vector<Line>& block = blocks[use];
  if (block.size() * sizeof(Line) < bytes) block = std::vector<Line>(bytes / sizeof(Line) + 1);
  return block.data();
}

// A primitive, and the descriptions of the arguments that it takes.
class Primitive {
 public:
  Primitive() = default;
  template <class Plan>
  Primitive(const Plan& plan, std::initializer_list<int> arguments) : primitive_(plan.get()) {
    for (int argument : arguments)
      arguments_.emplace_back(argument, plan.query_md(dnnl::query::exec_arg_md, argument));
    arguments_.emplace_back(DNNL_ARG_SCRATCHPAD, plan.scratchpad_desc());
  }

  explicit operator bool() const { return !arguments_.empty(); }
  const Desc& desc(int position) const { return arguments_[position].second; }

  // In the order given to the constructor.
  void Run(std::initializer_list<const void*> data) const {
    thread_local const dnnl::stream kStream(Cpu());
    std::array<dnnl::memory, 10> memories;
    std::array<dnnl_exec_arg_t, 10> bound{};
    for (size_t i = 0; i < arguments_.size(); ++i) {
      const auto& [argument, desc] = arguments_[i];
      void* address = i < data.size() ? const_cast<void*>(data.begin()[i])
                                      : Temporary(kScratchpad, desc.get_size());
      memories[i] = dnnl::memory(desc, Cpu(), address);
      bound[i] = {argument, memories[i].get()};
    }
    // OpenMP streams run a primitive before they return.
    const dnnl_status_t status = dnnl_primitive_execute(
        primitive_.get(), kStream.get(), static_cast<int>(arguments_.size()), bound.data());
    if (Threads() > 1) NoteOpenMpWork();
    Require(status == dnnl_success, "oneDNN failed with status ", static_cast<int>(status));
  }

 private:
  dnnl::primitive primitive_;
  std::vector<std::pair<int, Desc>> arguments_;
};

struct Prepared {
  Primitive main;
  Primitive helper;    // reorders a filter, or finds the maxima for a pool's gradient
  std::string layout;  // names the arrangement of a packed filter
};

ShapeCache<Prepared>& Cache() {
  static auto* const cache = new ShapeCache<Prepared>(kMostPrimitives);
  return *cache;
}

enum class Job : uint8_t {
  kConv,
  kConvDataGrad,
  kConvFilterGrad,
  kPool,
  kPoolGrad,
  kSoftmax,
  kSoftmaxGrad,
  kNormalize,
  kNormalizeBatch,
  kNormalizeGrad
};

// oneDNN shares out a primitive's work when it is made, so the thread count is part of the key.
template <class... Shape>
std::shared_ptr<const Prepared> Prepare(FunctionRef<Prepared()> make, Job job,
                                        const Shape&... shape) {
  try {
    return Cache().Get(ShapeKey(job, Threads(), shape...), [&] {
      const ThreadBudget budget(Threads());
      return make();
    });
  } catch (const dnnl::error& error) {
    Fail("oneDNN cannot do this (", error.what(), "); try --disable_library onednn");
  }
}

// For a pass over this many values, waking OpenMP's threads would cost more than it saves.
int ThreadsFor(int64_t values) { return values < 8 * kParallelWork ? 1 : Threads(); }

Desc Describe(const Images& s) {
  return {{s.n, s.c, s.h, s.w}, kFloat, s.channels_last ? Tag::nhwc : Tag::nchw};
}
Desc Describe(const AxisView& s) {
  return s.inner == 1 ? Desc({s.outer, s.size}, kFloat, Tag::ab)
                      : Desc({s.outer, s.size, s.inner}, kFloat, Tag::abc);
}

struct Geometry {
  template <class Shape>
  explicit Geometry(const Shape& s)
      : in(Describe(s.in)),
        out(Describe(s.out)),
        size{s.y.size, s.x.size},
        strides{s.y.stride, s.x.stride},
        gaps{s.y.dilation - 1, s.x.dilation - 1},
        before{s.y.before, s.x.before},
        after{std::max<int64_t>(Overhang(s.y, s.in.h, s.out.h), 0),
              std::max<int64_t>(Overhang(s.x, s.in.w, s.out.w), 0)} {}

  Desc in, out;
  Sizes size, strides, gaps, before, after;
};

Desc Filter(const ConvShape& s, bool any_layout) {
  if (s.groups == 1)
    return {{s.out.c, s.in.c, s.y.size, s.x.size}, kFloat, any_layout ? Tag::any : Tag::oihw};
  return {{s.groups, s.out.c / s.groups, s.in.c / s.groups, s.y.size, s.x.size},
          kFloat,
          any_layout ? Tag::any : Tag::goihw};
}

constexpr auto kDirect = dnnl::algorithm::convolution_direct;

dnnl::convolution_forward::primitive_desc PlanConv(const ConvShape& s, prop_kind kind) {
  const Geometry g(s);
  return {Cpu(),     kind,   kDirect,  g.in,    Filter(s, true), g.out,
          g.strides, g.gaps, g.before, g.after, Shareable()};
}

Primitive Reorder(const Desc& from, const Desc& to) {
  if (from == to) return {};
  return {dnnl::reorder::primitive_desc(Cpu(), from, Cpu(), to, Shareable()),
          {DNNL_ARG_FROM, DNNL_ARG_TO}};
}

// For a primitive whose arguments are an image, the filter and the result.
Prepared WithPacking(const ConvShape& s, const Primitive& main) {
  const Desc& packed = main.desc(1);
  return {main, Reorder(Filter(s, false), packed),
          Cat("conv", packed.get_dims(), packed.get_strides(), packed.get_inner_blks(),
              packed.get_inner_idxs(), packed.get_size())};
}

void RunPacked(const Prepared& conv, const float* from, Weights filter, float* to) {
  if (!conv.helper) return conv.main.Run({from, filter.data, to});
  const size_t bytes = conv.main.desc(1).get_size();
  if (filter.owner == nullptr) {
    void* packed = Temporary(kWeights, bytes);
    conv.helper.Run({filter.data, packed});
    return conv.main.Run({from, packed, to});
  }
  const int64_t offset = reinterpret_cast<const std::byte*>(filter.data) - filter.owner->data();
  const auto packed = filter.owner->Derived(
      offset == 0 ? conv.layout : Cat(conv.layout, '+', offset), [&](Buffer& buffer) {
        buffer.Reserve(bytes);
        conv.helper.Run({filter.data, buffer.mutable_data()});
      });
  conv.main.Run({from, packed->data(), to});
}

dnnl::pooling_forward::primitive_desc PlanPool(const PoolShape& s, prop_kind kind) {
  const Geometry g(s);
  const dnnl::algorithm average = s.exclusive ? dnnl::algorithm::pooling_avg_exclude_padding
                                              : dnnl::algorithm::pooling_avg_include_padding;
  return {Cpu(),   kind,       s.max ? dnnl::algorithm::pooling_max : average,
          g.in,    g.out,      g.strides,
          g.size,  g.gaps,     g.before,
          g.after, Shareable()};
}

dnnl::softmax_forward::primitive_desc PlanSoftmax(AxisView s, prop_kind kind) {
  return {Cpu(), kind, dnnl::algorithm::softmax_accurate, Describe(s), Describe(s), 1, Shareable()};
}

using Flags = dnnl::normalization_flags;

dnnl::batch_normalization_forward::primitive_desc PlanNorm(const NormArgs<float>& args,
                                                           bool training) {
  return {Cpu(),
          training ? prop_kind::forward_training : prop_kind::forward_inference,
          Describe(args.shape),
          Describe(args.shape),
          args.epsilon,
          Flags::use_scale | Flags::use_shift | (training ? Flags::none : Flags::use_global_stats),
          Shareable()};
}

void RunNorm(const NormArgs<float>& args, bool training, const float* mean, const float* variance,
             float* y) {
  const auto make = [&] {
    return Prepared{{PlanNorm(args, training),
                     {DNNL_ARG_SRC, DNNL_ARG_SCALE, DNNL_ARG_SHIFT, DNNL_ARG_MEAN,
                      DNNL_ARG_VARIANCE, DNNL_ARG_DST}}};
  };
  Prepare(make, training ? Job::kNormalizeBatch : Job::kNormalize, args.shape, args.epsilon)
      ->main.Run({args.x, args.scale, args.bias, mean, variance, y});
}

class OneDnn final : public Dnn {
 public:
  void Conv(const ConvShape& s, const float* x, Weights filter, float* y) override {
    const auto make = [&] {
      return WithPacking(s, {PlanConv(s, prop_kind::forward_inference),
                             {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST}});
    };
    RunPacked(*Prepare(make, Job::kConv, s), x, filter, y);
  }

  void ConvDataGrad(const ConvShape& s, Weights filter, const float* dy, float* dx) override {
    const auto make = [&] {
      const Geometry g(s);
      const dnnl::convolution_backward_data::primitive_desc plan(
          Cpu(), kDirect, g.in, Filter(s, true), g.out, g.strides, g.gaps, g.before, g.after,
          PlanConv(s, prop_kind::forward_training), Shareable());
      return WithPacking(s, {plan, {DNNL_ARG_DIFF_DST, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_SRC}});
    };
    RunPacked(*Prepare(make, Job::kConvDataGrad, s), dy, filter, dx);
  }

  void ConvFilterGrad(const ConvShape& s, const float* x, const float* dy,
                      float* dfilter) override {
    const auto make = [&] {
      const Geometry g(s);
      const dnnl::convolution_backward_weights::primitive_desc plan(
          Cpu(), kDirect, g.in, Filter(s, true), g.out, g.strides, g.gaps, g.before, g.after,
          PlanConv(s, prop_kind::forward_training), Shareable());
      return Prepared{{plan, {DNNL_ARG_SRC, DNNL_ARG_DIFF_DST, DNNL_ARG_DIFF_WEIGHTS}},
                      Reorder(plan.diff_weights_desc(), Filter(s, false))};
    };
    const auto conv = Prepare(make, Job::kConvFilterGrad, s);
    void* packed = conv->helper ? Temporary(kWeights, conv->main.desc(2).get_size()) : dfilter;
    conv->main.Run({x, dy, packed});
    if (conv->helper) conv->helper.Run({packed, dfilter});
  }

  void Pool(const PoolShape& s, const float* x, float* y) override {
    const ThreadBudget budget(ThreadsFor(s.in.numel()));
    const auto make = [&] {
      return Prepared{{PlanPool(s, prop_kind::forward_inference), {DNNL_ARG_SRC, DNNL_ARG_DST}}};
    };
    Prepare(make, Job::kPool, s)->main.Run({x, y});
  }

  // Programs keep no record of where the maxima were, so the forward pass runs again to make one.
  void PoolGrad(const PoolShape& s, const float* x, const float*, const float* dy,
                float* dx) override {
    const auto make = [&] {
      const Geometry g(s);
      const auto forward = PlanPool(s, prop_kind::forward_training);
      const dnnl::pooling_backward::primitive_desc plan(Cpu(), forward.get_algorithm(), g.in, g.out,
                                                        g.strides, g.size, g.gaps, g.before,
                                                        g.after, forward, Shareable());
      if (!s.max) return Prepared{{plan, {DNNL_ARG_DIFF_DST, DNNL_ARG_DIFF_SRC}}};
      return Prepared{{plan, {DNNL_ARG_DIFF_DST, DNNL_ARG_DIFF_SRC, DNNL_ARG_WORKSPACE}},
                      {forward, {DNNL_ARG_SRC, DNNL_ARG_DST, DNNL_ARG_WORKSPACE}}};
    };
    const auto pool = Prepare(make, Job::kPoolGrad, s);
    if (!s.max) return pool->main.Run({dy, dx});
    void* maxima = Temporary(kWorkspace, pool->main.desc(2).get_size());
    pool->helper.Run({x, Temporary(kValues, s.out.numel() * sizeof(float)), maxima});
    pool->main.Run({dy, dx, maxima});
  }

  void Softmax(AxisView s, const float* x, float* y) override {
    const auto make = [&] {
      return Prepared{{PlanSoftmax(s, prop_kind::forward_inference), {DNNL_ARG_SRC, DNNL_ARG_DST}}};
    };
    Prepare(make, Job::kSoftmax, s)->main.Run({x, y});
  }

  void SoftmaxGrad(AxisView s, const float* y, const float* dy, float* dx) override {
    const auto make = [&] {
      const Desc desc = Describe(s);
      const dnnl::softmax_backward::primitive_desc plan(
          Cpu(), dnnl::algorithm::softmax_accurate, desc, desc, desc, 1,
          PlanSoftmax(s, prop_kind::forward_training), Shareable());
      return Prepared{{plan, {DNNL_ARG_DST, DNNL_ARG_DIFF_DST, DNNL_ARG_DIFF_SRC}}};
    };
    Prepare(make, Job::kSoftmaxGrad, s)->main.Run({y, dy, dx});
  }

  void Normalize(const NormArgs<float>& args, const float* mean, const float* variance,
                 float* y) override {
    const ThreadBudget budget(ThreadsFor(args.shape.numel()));
    RunNorm(args, false, mean, variance, y);
  }

  void NormalizeBatch(const NormArgs<float>& args, float* mean, float* inverse_deviation,
                      float* y) override {
    RunNorm(args, true, mean, inverse_deviation, y);
    for (float& value : std::span(inverse_deviation, args.shape.c))
      value = 1 / std::sqrt(value + args.epsilon);
  }

  void NormalizeBatchGrad(const NormArgs<float>& args, const float* mean,
                          const float* inverse_deviation, const float* dy, float* dx, float* dscale,
                          float* dbias) override {
    const auto make = [&] {
      const Desc desc = Describe(args.shape);
      const dnnl::batch_normalization_backward::primitive_desc plan(
          Cpu(), prop_kind::backward, desc, desc, desc, args.epsilon,
          Flags::use_scale | Flags::use_shift, PlanNorm(args, true), Shareable());
      return Prepared{
          {plan,
           {DNNL_ARG_SRC, DNNL_ARG_SCALE, DNNL_ARG_MEAN, DNNL_ARG_VARIANCE, DNNL_ARG_DIFF_DST,
            DNNL_ARG_DIFF_SRC, DNNL_ARG_DIFF_SCALE, DNNL_ARG_DIFF_SHIFT}}};
    };
    auto* variance = static_cast<float*>(Temporary(kValues, args.shape.c * sizeof(float)));
    for (int64_t c = 0; c < args.shape.c; ++c)
      variance[c] = 1 / (inverse_deviation[c] * inverse_deviation[c]) - args.epsilon;
    Prepare(make, Job::kNormalizeGrad, args.shape, args.epsilon)
        ->main.Run({args.x, args.scale, mean, variance, dy, dx, dscale, dbias});
  }
};

}  // namespace

Dnn& TheDnn() {
  static auto* const dnn = new OneDnn;
  return *dnn;
}

size_t CachedPrimitives() { return Cache().size(); }

}  // namespace oarlock::onednn

#include "kernels/nn/conv.h"

#include "operators/math/activation.h"
#include "operators/math/broadcast.h"
#include "operators/nn/image_format.h"
#include "operators/tensor/memory_order.h"

namespace oarlock {
namespace {

// A transposed convolution swaps the roles of the two images, and of the forward and the backward
// pass.
struct Convolution : OperatorWithKernel {
  In input, filter;
  Out output;
  ImageFormat format;
  WindowAttrs window;
  int64_t groups;
  bool transposed;
  Dims output_size, output_padding;

  void Describe(Schema& s) override {
    transposed = s.type().ends_with("transpose");
    s.Doc(transposed ? "Spreads each pixel over a window of the output: the transpose of conv2d."
                     : "Slides filters over a batch of images.");
    format.Describe(s, "data_format");
    window.Describe(s, true);
    s.Attr("groups", groups, 1, "each sees its own share of the channels").AtLeast(1);
    if (transposed) {
      s.Attr("output_size", output_size, {}, "picks one of the sizes that the stride leaves open")
          .Within(1, kLargestWindow);
      s.Attr("output_padding", output_padding, {},
             "added to the output's size, unless that is given")
          .Within(0, kLargestWindow);
      Require(output_size.empty() || output_size.rank() == 2,
              "attribute output_size must have 2 values");
      Require(output_padding.empty() || output_padding.rank() == 2,
              "attribute output_padding must have 2 values");
    }
    s.Ignore({"fuse_brelu_threshold"});
    s.Input("Input", input, "[N, C, H, W], or as data_format says")
        .Image(format.nchw())
        .Grad()
        .Saved();
    s.Input("Filter", filter,
            transposed ? "[C, output channels / groups, height, width]"
                       : "[output channels, C / groups, height, width]")
        .Grad()
        .Saved();
    s.Output("Output", output).Image(format.nchw()).Grad();
  }

  int64_t Spread(const Slide& slide, int axis, int64_t length) const {
    if (length == kUnknown || slide.size == kUnknown)
      return output_size.empty() ? kUnknown : output_size[axis];
    Require(length > 0, "the images of input Input must not be empty");
    const int64_t least =
        DimAdd(DimMul(length - 1, slide.stride), DimMul(slide.size - 1, slide.dilation)) + 1 -
        slide.before - slide.after;
    int64_t size = least + (output_padding.empty() ? 0 : output_padding[axis]);
    if (!output_size.empty()) size = output_size[axis];
    const int64_t choices = std::max(slide.stride, slide.dilation);
    Require(size >= least && size < least + choices,
            output_size.empty() ? "output_padding" : "output_size", " asks for a size of ", size,
            ", but it must be from ", least, " to ", least + choices - 1);
    Require(size > 0, "the padding leaves no output");
    return size;
  }

  // As an ordinary convolution, with both images in one layout.
  ConvShape ShapeOf(const ShapeContext& c) const {
    const Dims& kernel = c.dims(filter);
    const Images from = format.Of(c, input);
    ConvShape s{from, from, window.Along(0, kernel[2], from.h), window.Along(1, kernel[3], from.w),
                groups};
    if (transposed) {
      s.in = {from.n, DimMul(kernel[1], groups), Spread(s.y, 0, from.h), Spread(s.x, 1, from.w),
              from.channels_last};
    } else {
      s.out = {from.n, kernel[0], CountWindows(c, input, s.y, from.h),
               CountWindows(c, input, s.x, from.w), from.channels_last};
    }
    return s;
  }

  void InferShape(ShapeContext& c) const override {
    c.RequireRank(input, 4);
    c.RequireRank(filter, 4);
    const Dims& kernel = c.dims(filter);
    c.Require(filter, kernel.numel() != 0, "must not be empty");
    c.Require(filter, kernel[0] == kUnknown || kernel[0] % groups == 0, "must divide into ", groups,
              " groups");
    const int64_t channels = transposed ? kernel[0] : DimMul(kernel[1], groups);
    c.Require(input, Agree(format.Of(c, input).c, channels), "must have ", channels,
              " channels to suit the filter");
    const ConvShape s = ShapeOf(c);
    c.SetKeepingRows(output, c.dtype(input), format.DimsOf(transposed ? s.in : s.out), input);
  }

  std::string Declines(Library library, const ShapeContext& c) const override {
    if (library == Library::kCpu || library == Library::kCuda || c.rank(input) != 4 ||
        c.rank(filter) != 4)
      return {};
    const ConvShape s = ShapeOf(c);
    return std::string(HasKnownPlanes(s.in) && HasKnownPlanes(s.out) ? WhyNot(library, s) : "");
  }

  template <class T>
  void Convolve(Frame& f, const Epilogue<T>& epilogue, T* y) const {
    ConvLayer(f, ShapeOf(f), transposed, f.Read<T>(input), f.Read<T>(filter),
              f.tensor(filter).buffer().get(), epilogue, y);
  }
};

struct Conv2d final : Convolution {
  template <class T>
  void Compute(Frame& f) const {
    Convolve<T>(f, {}, f.Write<T>(output));
  }

  template <class T>
  void Backward(Frame& f) const {
    const ConvShape s = ShapeOf(f);
    const Buffer* owner = f.tensor(filter).buffer().get();
    const T* x = f.Read<T>(input);
    const T* dy = f.Read<T>(output.grad);
    if (filter.grad)
      ConvFilterGrad(f, s, transposed ? dy : x, transposed ? x : dy, f.Write<T>(filter.grad));
    if (!input.grad) return;
    if (transposed) return Conv(f, s, dy, f.Read<T>(filter), owner, f.Write<T>(input.grad));
    ConvDataGrad(f, s, f.Read<T>(filter), owner, dy, f.Write<T>(input.grad));
  }
};

struct FusedConv final : Convolution {
  In scale, bias, residual;
  Activation activation;

  void Describe(Schema& s) override {
    Convolution::Describe(s);
    s.Doc("activation(convolution * Scale + Bias + Residual), as the `conv` fusion makes it.");
    s.Input("Scale", scale, "for each channel").Optional();
    s.Input("Bias", bias, "for each channel").Optional();
    s.Input("Residual", residual, "images, with broadcasting").Optional().Image(format.nchw());
    DescribeActivation(s, activation);
  }

  void InferShape(ShapeContext& c) const override {
    Convolution::InferShape(c);
    for (const Slot factor : {scale, bias}) c.RequireNumel(factor, format.Of(c, output).c);
    if (!residual || c.dims(residual) == c.dims(output)) return;
    c.RequireRank(residual, 4);
    c.SetKeepingRows(output, c.dtype(input), RequireAligned(c, output, residual, -1).out, input);
  }

  template <class T>
  void Compute(Frame& f) const {
    const Epilogue<T> epilogue{f.Read<T>(scale), f.Read<T>(bias), f.Read<T>(residual), activation};
    T* y = f.Write<T>(output);
    if (!residual) return Convolve(f, epilogue, y);
    const Images own = transposed ? ShapeOf(f).in : ShapeOf(f).out;
    if (format.DimsOf(own) == f.dims(residual)) return Convolve(f, epilogue, y);
    const auto in_memory = [](const Images& s) {
      return InMemoryOrder({s.n, s.c, s.h, s.w},
                           s.channels_last ? Layout::kChannelsLast : Layout::kPlain);
    };
    T* sums = f.Scratch<T>(own.numel());
    Convolve<T>(f, {epilogue.scale, epilogue.bias}, sums);
    ApplyBroadcast(f, Binary::kAdd, sums, in_memory(own), epilogue.addend,
                   in_memory(format.Of(f, residual)), y, in_memory(format.Of(f, output)));
    Activate(f, activation, y, y, f.numel(output));
  }
};

}  // namespace

OARLOCK_REGISTER(r) {
  for (const char* type : {"fused_conv2d", "fused_conv2d_transpose"})
    r.Add<FusedConv, float, double>(type)
        .With(Library::kOneDnn, Layout::kChannelsLast)
        .With(Library::kCudnn);
  for (const char* type :
       {"conv2d", "depthwise_conv2d", "conv2d_transpose", "depthwise_conv2d_transpose"}) {
    r.Add<Conv2d, float, double>(type)
        .With(Library::kOneDnn, Layout::kChannelsLast)
        .With(Library::kCudnn);
  }
}

}  // namespace oarlock

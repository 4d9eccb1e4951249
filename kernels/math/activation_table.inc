// Every unary function, as
//   OARLOCK_ACTIVATION(Kind, Paddle's name, what its gradient reads, y, dx)
// in terms of x, y, dy and the parameters a, b and c, all of type V. The includer defines the
// macro.

// clang-format off
OARLOCK_ACTIVATION(Identity, "identity", kNeither, x, dy)
OARLOCK_ACTIVATION(Relu, "relu", kY, Relu(x), Select(y > V(0), dy, V(0)))
OARLOCK_ACTIVATION(Sigmoid, "sigmoid", kY, Sigmoid(x), dy * y * (V(1) - y))
OARLOCK_ACTIVATION(Tanh, "tanh", kY, Tanh(x), dy * (V(1) - y * y))
OARLOCK_ACTIVATION(Scale, "scale", kNeither, (x + c) * a + b, dy * a)
OARLOCK_ACTIVATION(Clip, "clip", kX, Clamp(x, a, b), Select(x > a && x < b, dy, V(0)))

OARLOCK_ACTIVATION(Brelu, "brelu", kX, Clamp(x, a, b), Select(x > a && x < b, dy, V(0)))
OARLOCK_ACTIVATION(Relu6, "relu6", kY, Clamp(x, V(0), a), Select(y > V(0) && y < a, dy, V(0)))
OARLOCK_ACTIVATION(LeakyRelu, "leaky_relu", kX, Select(x < V(0), a * x, x), Select(x > V(0), dy, a * dy))
OARLOCK_ACTIVATION(ThresholdedRelu, "thresholded_relu", kX, Select(x <= a, V(0), x), Select(x > a, dy, V(0)))
OARLOCK_ACTIVATION(SoftRelu, "soft_relu", kY, Softplus(Clamp(x, -a, a)), Select(y > -a && y < a, -dy * Expm1(-y), V(0)))
OARLOCK_ACTIVATION(Elu, "elu", kX, Select(x > V(0), x, a * Expm1(x)), Select(x > V(0), dy, dy * a * Exp(x)))
OARLOCK_ACTIVATION(Celu, "celu", kX, Select(x > V(0), x, a * Expm1(x / a)), Select(x > V(0), dy, dy * Exp(x / a)))
OARLOCK_ACTIVATION(Selu, "selu", kY, a * Select(x > V(0), x, b * Expm1(x)), dy * Select(y > V(0), a, y + a * b))
OARLOCK_ACTIVATION(Gelu, "gelu", kX, x * NormalBelow(x), dy * (NormalBelow(x) + x * Exp(V(-0.5) * x * x) * V(0.3989422804014327)))
OARLOCK_ACTIVATION(GeluTanh, "gelu_tanh", kX, x * GeluGate(x), dy * GeluTanhSlope(x))
OARLOCK_ACTIVATION(Silu, "silu", kX, x * Sigmoid(x), dy * SiluSlope(x))
OARLOCK_ACTIVATION(Swish, "swish", kX, x * Sigmoid(a * x), dy * SiluSlope(a * x))
OARLOCK_ACTIVATION(Mish, "mish", kX, x * MishGate(x, a), dy * MishSlope(x, a))
OARLOCK_ACTIVATION(HardSigmoid, "hard_sigmoid", kY, Clamp(x * a + b, V(0), V(1)), Select(y > V(0) && y < V(1), dy * a, V(0)))
OARLOCK_ACTIVATION(HardSwish, "hard_swish", kX, Clamp(x + c, V(0), a) * x * (V(1) / b),
                   dy * Select(x + c <= V(0), V(0), Select(x + c < a, x + x + c, a) / b))
OARLOCK_ACTIVATION(HardShrink, "hard_shrink", kX, Select(Abs(x) <= a, V(0), x), Select(Abs(x) <= a, V(0), dy))
OARLOCK_ACTIVATION(SoftShrink, "softshrink", kX, x - Clamp(x, -a, a), Select(Abs(x) <= a, V(0), dy))
OARLOCK_ACTIVATION(TanhShrink, "tanh_shrink", kX, x - Tanh(x), dy * Square(Tanh(x)))
OARLOCK_ACTIVATION(Stanh, "stanh", kX, b * Tanh(a * x), dy * a * b * (V(1) - Square(Tanh(a * x))))
OARLOCK_ACTIVATION(Softplus, "softplus", kX, Select(a * x > b, x, Softplus(a * x) / a), Select(a * x > b, dy, dy * Sigmoid(a * x)))
OARLOCK_ACTIVATION(Softsign, "softsign", kX, x / (V(1) + Abs(x)), dy / Square(V(1) + Abs(x)))
OARLOCK_ACTIVATION(LogSigmoid, "logsigmoid", kX, -Softplus(-x), dy * Sigmoid(-x))

OARLOCK_ACTIVATION(Abs, "abs", kX, Abs(x), dy * Sign(x))
OARLOCK_ACTIVATION(Sign, "sign", kNeither, Sign(x), V(0))
OARLOCK_ACTIVATION(Ceil, "ceil", kNeither, Ceil(x), V(0))
OARLOCK_ACTIVATION(Floor, "floor", kNeither, Floor(x), V(0))
OARLOCK_ACTIVATION(Round, "round", kNeither, Round(x), V(0))
OARLOCK_ACTIVATION(Square, "square", kX, x * x, dy * (x + x))
OARLOCK_ACTIVATION(Sqrt, "sqrt", kY, Sqrt(x), V(0.5) * dy / y)
OARLOCK_ACTIVATION(Rsqrt, "rsqrt", kY, V(1) / Sqrt(x), V(-0.5) * dy * y * y * y)
OARLOCK_ACTIVATION(Reciprocal, "reciprocal", kY, V(1) / x, -dy * y * y)
OARLOCK_ACTIVATION(Pow, "pow", kX, Pow(x, a), Select(a == V(0), V(0), dy * a * Pow(x, a - V(1))))
OARLOCK_ACTIVATION(Exp, "exp", kY, Exp(x), dy * y)
OARLOCK_ACTIVATION(Expm1, "expm1", kY, Expm1(x), dy * y + dy)
OARLOCK_ACTIVATION(Log, "log", kX, Log(x), dy / x)
OARLOCK_ACTIVATION(Log1p, "log1p", kX, Log1p(x), dy / (x + V(1)))
OARLOCK_ACTIVATION(Log2, "log2", kX, Log2(x), dy / (x * V(0.6931471805599453)))
OARLOCK_ACTIVATION(Log10, "log10", kX, Log10(x), dy / (x * V(2.302585092994046)))
OARLOCK_ACTIVATION(Erf, "erf", kX, Erf(x), dy * V(1.1283791670955126) * Exp(-x * x))
OARLOCK_ACTIVATION(Sin, "sin", kX, Sin(x), dy * Cos(x))
OARLOCK_ACTIVATION(Cos, "cos", kX, Cos(x), -dy * Sin(x))
OARLOCK_ACTIVATION(Tan, "tan", kX, Sin(x) / Cos(x), dy / Square(Cos(x)))
OARLOCK_ACTIVATION(Asin, "asin", kX, Asin(x), dy / Sqrt(V(1) - x * x))
OARLOCK_ACTIVATION(Acos, "acos", kX, Acos(x), -dy / Sqrt(V(1) - x * x))
OARLOCK_ACTIVATION(Atan, "atan", kX, Atan(x), dy / (V(1) + x * x))
OARLOCK_ACTIVATION(Sinh, "sinh", kX, Sinh(x), dy * Cosh(x))
OARLOCK_ACTIVATION(Cosh, "cosh", kX, Cosh(x), dy * Sinh(x))

// Not an op: it turns uniform draws from (-1, 1) into normal ones of mean a and deviation b.
OARLOCK_ACTIVATION(NormalQuantile, "normal_quantile", kNeither, a + b * V(1.4142135623730951) * InverseErf(x), V(0))
// clang-format on

#undef OARLOCK_ACTIVATION

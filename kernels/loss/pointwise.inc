// Each loss of one prediction x and one label y, and its slope, for numbers and for vectors
// (kernels/simd/lanes-inl.h).

template <class V>
OARLOCK_FORMULA V FlooredLog(V x) {
  const V logarithm = Log(x);
  return Select(logarithm > V(-100), logarithm, V(-100));
}

template <class V>
OARLOCK_FORMULA V PointLossOf(const PointLossOptions& options, V x, V y, V weight) {
  const V one = V(1);
  switch (options.kind) {
    case PointLoss::kLog:
      return -y * Log(x + V(options.epsilon)) - (one - y) * Log(one - x + V(options.epsilon));
    case PointLoss::kBinary: return (y - one) * FlooredLog(one - x) - y * FlooredLog(x);
    case PointLoss::kHinge: return Relu(one - x * (y + y - one));
    case PointLoss::kLogits:
      return Select(Trunc(y) == V(options.ignored), V(0),
                    Relu(x) - x * y + weight * Softplus(-Abs(x)));
    case PointLoss::kTeacherStudent: {
      const V soft = Softplus(x);
      return Select(y < V(0), soft - Select(y < -one, V(0), x), soft + soft - x * y);
    }
    default:
      if (options.log_target) return Exp(y) * (y - x);
      return Select(y <= V(0), V(0), y * (Log(y) - x));
  }
}

template <class V>
OARLOCK_FORMULA V PointSlopeOf(const PointLossOptions& options, V x, V y, V weight) {
  const V one = V(1);
  switch (options.kind) {
    case PointLoss::kLog:
      return (one - y) / (one - x + V(options.epsilon)) - y / (x + V(options.epsilon));
    case PointLoss::kBinary: return (x - y) / Max((one - x) * x, V(1e-12));
    case PointLoss::kHinge: return Select(x * (y + y - one) < one, one - y - y, V(0));
    case PointLoss::kLogits: {
      const V tail = weight * Sigmoid(-Abs(x));
      return Select(Trunc(y) == V(options.ignored), V(0), Select(x >= V(0), one - tail, tail) - y);
    }
    case PointLoss::kTeacherStudent: {
      const V chance = Sigmoid(x);
      const V slope = Select(y < V(0), chance - Select(y < -one, V(0), one), chance + chance - y);
      return Select(x <= V(options.low) || x >= V(options.high), V(0), slope);
    }
    default:
      if (options.log_target) return -Exp(y);
      return Select(y <= V(0), V(0), -y);
  }
}

// `body` is a PointLosses.
template <class V, class Body, class Position>
OARLOCK_FORMULA void ApplyPointLoss(const Body& body, Position at) {
  const V x = at.Load(body.predictions);
  const V y = at.Load(body.labels);
  const V weight = body.weights != nullptr ? at.Load(body.weights) : V(1);
  const V result = body.dloss == nullptr
                       ? PointLossOf(body.options, x, y, weight)
                       : PointSlopeOf(body.options, x, y, weight) *
                             (body.added_up ? V(*body.dloss) : at.Load(body.dloss));
  at.Store(body.out, body.divisor != nullptr ? result / V(*body.divisor) : result);
}

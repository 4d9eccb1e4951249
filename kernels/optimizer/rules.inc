// Each optimizer's rule, once, for numbers and for vectors (kernels/simd/lanes-inl.h).

template <class V>
OARLOCK_FORMULA V Blend(V kept, V old_value, V new_value) {
  return kept * old_value + (V(1) - kept) * new_value;
}

// Applies the gradient g at one position of the parameter and of each state.
template <class V, class T, class Position>
OARLOCK_FORMULA void ApplyRule(UpdateRule rule, const UpdateTerms<V>& k, const Update<T>& u,
                               Position at, V g) {
  const V p = at.Load(u.param);
  switch (rule) {
    case UpdateRule::kSgd: return at.Store(u.param, p - k.rate * g);
    case UpdateRule::kMomentum: {
      g = g * k.scale + k.l2 * p;
      const V velocity = k.beta1 * at.Load(u.state[0]) + g;
      at.Store(u.state[0], velocity);
      return at.Store(u.param, p - k.rate * (k.variant ? g + k.beta1 * velocity : velocity));
    }
    case UpdateRule::kAdagrad: {
      const V before = at.Load(u.state[0]);
      const V squares = k.variant ? Blend(k.beta2, before, g * g) : before + g * g;
      at.Store(u.state[0], squares);
      return at.Store(u.param, p - k.rate * g / (Sqrt(squares) + k.epsilon));
    }
    case UpdateRule::kAdadelta: {
      const V squares = Blend(k.beta2, at.Load(u.state[0]), g * g);
      const V moves = at.Load(u.state[1]);
      const V move = Sqrt((moves + k.epsilon) / (squares + k.epsilon)) * g;
      at.Store(u.state[0], squares);
      at.Store(u.state[1], Blend(k.beta2, moves, move * move));
      return at.Store(u.param, p - k.rate * move);
    }
    case UpdateRule::kAdam:
    case UpdateRule::kLambDirection: {
      const V mean = Blend(k.beta1, at.Load(u.state[0]), g);
      const V squares = Blend(k.beta2, at.Load(u.state[1]), g * g);
      at.Store(u.state[0], mean);
      at.Store(u.state[1], squares);
      const V direction =
          k.debias1 * k.debias2 * mean / (Sqrt(squares) + k.epsilon * k.debias2) + k.l2 * p;
      if (rule == UpdateRule::kLambDirection) return at.Store(u.state[2], direction);
      return at.Store(u.param, p - k.rate * k.scale * direction);
    }
    case UpdateRule::kAdamax: {
      const V mean = Blend(k.beta1, at.Load(u.state[0]), g);
      const V norm = Max(Abs(g), k.beta2 * at.Load(u.state[1]) + k.epsilon);
      at.Store(u.state[0], mean);
      at.Store(u.state[1], norm);
      return at.Store(u.param, p - k.rate * k.debias1 * mean / norm);
    }
    case UpdateRule::kRmsProp: {
      const V squares = Blend(k.beta2, at.Load(u.state[1]), g * g);
      const V mean = k.variant ? Blend(k.beta2, at.Load(u.state[2]), g) : V(0);
      const V velocity =
          k.beta1 * at.Load(u.state[0]) + k.rate * g / Sqrt(squares - mean * mean + k.epsilon);
      at.Store(u.state[0], velocity);
      at.Store(u.state[1], squares);
      if (k.variant) at.Store(u.state[2], mean);
      return at.Store(u.param, p - velocity);
    }
    case UpdateRule::kFtrl: {
      const V before = at.Load(u.state[0]);
      const V squares = before + g * g;
      const V root = k.roots ? Sqrt(squares) : Pow(squares, -k.scale);
      const V root_before = k.roots ? Sqrt(before) : Pow(before, -k.scale);
      const V linear = at.Load(u.state[1]) + g - (root - root_before) / k.rate * p;
      at.Store(u.state[0], squares);
      at.Store(u.state[1], linear);
      const V shrunk = (CopySign(k.l1, linear) - linear) / (root / k.rate + V(2) * k.l2);
      return at.Store(u.param, Select(Abs(linear) <= k.l1, V(0), shrunk));
    }
  }
}

// The sum of one group's rows, at one position of a row.
template <class V, class T, class Position>
OARLOCK_FORMULA V GroupGradient(const GradientRows<T>& grad, int64_t group, Position at) {
  V sum = V(0);
  const int64_t end = grad.Begin(group + 1);
  for (int64_t i = grad.Begin(group); i < end; ++i) sum += at.Load(grad.Member(i));
  return sum;
}

// Functions that are made of the basic ones. Included by scalar.h, and by lanes-inl.h for each
// target.

// These three give NaN if x or y is NaN.
template <class V>
OARLOCK_FORMULA V Max(V x, V y) {
  return Select(x < y || IsNaN(y), y, x);
}

template <class V>
OARLOCK_FORMULA V Min(V x, V y) {
  return Select(x > y || IsNaN(y), y, x);
}

template <class V>
OARLOCK_FORMULA V Clamp(V x, V low, V high) {
  return Select(x < low, low, Select(x > high, high, x));
}

template <class V>
OARLOCK_FORMULA V Relu(V x) {
  return Select(x < V(0), V(0), x);
}

template <class V>
OARLOCK_FORMULA V Sign(V x) {
  return Select(x > V(0), V(1), Select(x < V(0), V(-1), x));
}

// Halves round away from zero.
template <class V>
OARLOCK_FORMULA V Round(V x) {
  const V whole = Trunc(x);
  return Select(Abs(x - whole) >= V(0.5), whole + CopySign(V(1), x), whole);
}

// The remainder that has the sign of y.
template <class V>
OARLOCK_FORMULA V Mod(V x, V y) {
  const V rest = Fmod(x, y);
  return Select((rest < V(0) && y > V(0)) || (rest > V(0) && y < V(0)), rest + y, rest);
}

template <class V>
OARLOCK_FORMULA V Square(V x) {
  return x * x;
}

template <class V>
OARLOCK_FORMULA V Sigmoid(V x) {
  return V(1) / (V(1) + Exp(-x));
}

// log(1 + exp(x))
template <class V>
OARLOCK_FORMULA V Softplus(V x) {
  return Relu(x) + Log1p(Exp(-Abs(x)));
}

// The coefficients come lowest power first.
template <class V, class... Rest>
OARLOCK_FORMULA V Polynomial([[maybe_unused]] V x, double constant, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return V(constant);
  } else {
    return Polynomial(x, rest...) * x + V(constant);
  }
}

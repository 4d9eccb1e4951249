// The longer terms of activation_table.inc.

// The share of the standard normal distribution that lies below x.
template <class V>
OARLOCK_FORMULA V NormalBelow(V x) {
  return V(0.5) + V(0.5) * Erf(x * V(0.7071067811865476));
}

// (1 + tanh(sqrt(2 / pi) * (x + 0.044715 x^3))) / 2
template <class V>
OARLOCK_FORMULA V GeluGate(V x) {
  return Sigmoid(V(1.5957691216057308) * x * (V(1) + V(0.044715) * x * x));
}

template <class V>
OARLOCK_FORMULA V GeluTanhSlope(V x) {
  const V gate = GeluGate(x);
  return gate + gate * (V(1) - gate) * x * V(1.5957691216057308) * (V(1) + V(3 * 0.044715) * x * x);
}

template <class V>
OARLOCK_FORMULA V SiluSlope(V x) {
  const V gate = Sigmoid(x);
  return gate * (V(1) + x * (V(1) - gate));
}

template <class V>
OARLOCK_FORMULA V MishGate(V x, V threshold) {
  return Tanh(Select(x > threshold, x, Softplus(x)));
}

template <class V>
OARLOCK_FORMULA V MishSlope(V x, V threshold) {
  const V gate = MishGate(x, threshold);
  return gate + x * (V(1) - gate * gate) * Sigmoid(x);
}

// To float precision, with the coefficients of Giles, "Approximating the erfinv function" (2010).
template <class V>
OARLOCK_FORMULA V InverseErf(V x) {
  const V w = -Log((V(1) - x) * (V(1) + x));
  const V centre =
      Polynomial(w - V(2.5), 1.50140941, 0.246640727, -0.00417768164, -0.00125372503, 0.00021858087,
                 -4.39150654e-06, -3.5233877e-06, 3.43273939e-07, 2.81022636e-08);
  const V tail =
      Polynomial(Sqrt(w) - V(3), 2.83297682, 1.00167406, 0.00943887047, -0.0076224613,
                 0.00573950773, -0.00367342844, 0.00134934322, 0.000100950558, -0.000200214257);
  return x * Select(w < V(5), centre, tail);
}

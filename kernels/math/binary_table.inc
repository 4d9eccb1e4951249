// Every binary function on floats, as OARLOCK_BINARY(Name, its value in x and y of type V). The
// includer defines the macro.

// clang-format off
OARLOCK_BINARY(Add, x + y)
OARLOCK_BINARY(Sub, x - y)
OARLOCK_BINARY(Mul, x * y)
OARLOCK_BINARY(Div, x / y)
OARLOCK_BINARY(Max, Max(x, y))
OARLOCK_BINARY(Min, Min(x, y))
OARLOCK_BINARY(Pow, Pow(x, y))
OARLOCK_BINARY(Mod, Mod(x, y))
OARLOCK_BINARY(FloorDiv, Select(y == V(0), x / y, Round((x - Mod(x, y)) / y)))

// Partial derivatives of the above.
OARLOCK_BINARY(Above, Select(x > y, V(1), V(0)))
OARLOCK_BINARY(NotAbove, Select(x > y, V(0), V(1)))
OARLOCK_BINARY(Below, Select(x < y, V(1), V(0)))
OARLOCK_BINARY(NotBelow, Select(x < y, V(0), V(1)))
OARLOCK_BINARY(Same, Select(x == y, V(1), V(0)))
OARLOCK_BINARY(PowByBase, Select(y == V(0), V(0), y * Pow(x, y - V(1))))
OARLOCK_BINARY(PowByExponent, Select(x == V(0) && y >= V(0), V(0), Log(x) * Pow(x, y)))
// clang-format on

#undef OARLOCK_BINARY

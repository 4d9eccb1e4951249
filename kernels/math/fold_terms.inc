// What each Fold does, on scalars and on vectors.

template <class V>
OARLOCK_FORMULA V FoldTerm(Fold fold, V x) {
  if (fold == Fold::kSumOfSquares) return x * x;
  return fold == Fold::kSumOfSizes ? Select(x < V(0), -x, x) : x;
}

template <class V>
OARLOCK_FORMULA V FoldPair(Fold fold, V x, V y) {
  if (fold == Fold::kMax) return Max(x, y);
  if (fold == Fold::kMin) return Min(x, y);
  return fold == Fold::kProduct ? x * y : x + y;
}

// Loops over the rows of sequences on vectors, on the calling thread. T is float or double.
#pragma once

#include "kernels/sequence/pool.h"

namespace oarlock {

// What the bodies do, for sequences [begin, end). The gradient needs no `sequence_of`.
template <class T>
void PoolOnLanes(const PoolSequences<T>& pool, int64_t begin, int64_t end);
template <class T>
void PoolGradOnLanes(const PoolSequencesGrad<T>& grad, int64_t begin, int64_t end);

// Viterbi's step: next[j] = emission[j] + the largest of scores[i] + transition[i, j].
template <class T>
void BestScoresOnLanes(int64_t tags, const T* scores, const T* transition, const T* emission,
                       T* next);

}  // namespace oarlock

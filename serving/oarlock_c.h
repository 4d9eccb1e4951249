/* Oarlock's C interface, for services that embed a model (docs/serving.md). Link liboarlock_c.
 *
 * A call that fails returns NULL and writes the cause, cut to fit, into `error`, which may be NULL.
 * Any number of threads may score with one model at once. */
#ifndef OARLOCK_C_H
#define OARLOCK_C_H

/* NOLINTBEGIN: this is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The commonest element types. All are numbered as in Paddle's files. */
enum { OARLOCK_INT32 = 2, OARLOCK_INT64 = 3, OARLOCK_FLOAT32 = 5, OARLOCK_FLOAT64 = 6 };

/* Sequence i is items offsets[i] up to offsets[i + 1] of the next level, or rows in the last. */
typedef struct {
  size_t sequences;
  const int64_t* offsets;
} oarlock_level;

typedef struct {
  const char* name;
  int dtype;
  size_t rank;
  const int64_t* dims;
  const void* data; /* in row-major order */
  size_t levels;    /* 0 unless it is ragged */
  const oarlock_level* lod;
} oarlock_tensor;

/* The model's outputs, in the order of its fetch ops. */
typedef struct {
  size_t count;
  const oarlock_tensor* outputs;
} oarlock_result;

typedef struct oarlock_model oarlock_model;

/* `path` is an export, or any model. `threads` is how many one call may use; usually 1. */
oarlock_model* oarlock_open(const char* path, int threads, char* error, size_t error_size);
void oarlock_close(oarlock_model* model);

/* Scores lines of text, as they stood in the files that the model was trained on. */
const oarlock_result* oarlock_score(const oarlock_model* model, const char* text, size_t bytes,
                                    char* error, size_t error_size);
const oarlock_result* oarlock_predict(const oarlock_model* model, const oarlock_tensor* inputs,
                                      size_t count, char* error, size_t error_size);
/* A result stays valid until this call, even if its model is closed. */
void oarlock_release(const oarlock_result* result);

#ifdef __cplusplus
}
#endif
/* NOLINTEND */

#endif

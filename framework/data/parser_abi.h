/* The C interface of a parser plug-in: a shared library that a descriptor names in so_parser_name.
 * It needs only this header, and defines oarlock_parser. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { OARLOCK_PARSER_ABI = 1 };
enum { OARLOCK_INSTANCE_ID = 1, OARLOCK_CONTENT = 2, OARLOCK_LOG_KEY = 3 };

/* One of the descriptor's slots, used or not. */
typedef struct OarlockSlot {
  const char* name;
  int is_float;
  int is_used;
} OarlockSlot;

/* Takes a parser's rows. Values may come in any order of slots, and are copied at once. */
typedef struct OarlockRows OarlockRows;
struct OarlockRows {
  void (*add_ids)(OarlockRows* rows, size_t slot, const uint64_t* ids, size_t count);
  void (*add_floats)(OarlockRows* rows, size_t slot, const float* values, size_t count);
  /* `field` is OARLOCK_INSTANCE_ID, OARLOCK_CONTENT or OARLOCK_LOG_KEY. */
  void (*set_field)(OarlockRows* rows, int field, const char* text, size_t size);
  /* Every row ends in one of these two. A rejected row counts against --max_bad_rows. */
  void (*end_row)(OarlockRows* rows);
  void (*reject_row)(OarlockRows* rows, const char* reason);
};

/* Each thread opens a state of its own. The parse functions return null, or a message, which fails
 * the job and must stay valid until the state is next used. */
typedef struct OarlockParser {
  int abi; /* OARLOCK_PARSER_ABI */
  /* Either may be null. `slots` lasts until close. */
  void* (*open)(const OarlockSlot* slots, size_t count);
  void (*close)(void* state);
  /* Set one of these. A line is not blank, is followed by a NUL, and gives one row or more. */
  const char* (*parse_line)(void* state, const char* line, size_t size, OarlockRows* rows);
  /* The bytes are unpacked, and have passed through any pipe command. */
  const char* (*parse_file)(void* state, const char* name, const char* bytes, size_t size,
                            OarlockRows* rows);
} OarlockParser;

__attribute__((visibility("default"))) const OarlockParser* oarlock_parser(void);

#ifdef __cplusplus
}
#endif

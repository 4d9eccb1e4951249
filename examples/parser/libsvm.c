/* A parser plug-in for lines such as `1 3:0.5 17:2`: a label, then feature:weight pairs. They go to
 * the descriptor's three slots, in that order. See docs/data.md. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "framework/data/parser_abi.h"

enum { kLabel, kFeatures, kWeights };

static int ReadId(const char** at, uint64_t* id) {
  char* end = NULL;
  if (!isdigit((unsigned char)**at)) return 0;
  errno = 0;
  *id = strtoull(*at, &end, 10);
  *at = end;
  return errno == 0;
}

/* Returns what is wrong with the line, or null. */
static const char* AddValues(const char* at, const char* end, OarlockRows* rows) {
  uint64_t id = 0;
  while (isspace((unsigned char)*at)) ++at;
  if (!ReadId(&at, &id)) return "the line does not begin with a label";
  rows->add_ids(rows, kLabel, &id, 1);
  while (at != end) {
    if (!isspace((unsigned char)*at)) return "a number is followed by other text";
    while (isspace((unsigned char)*at)) ++at;
    if (at == end) break;
    if (!ReadId(&at, &id) || *at++ != ':') return "a word is not feature:weight";
    char* after = NULL;
    const float weight = strtof(at, &after);
    if (after == at || isspace((unsigned char)*at)) return "a feature has no weight";
    at = after;
    rows->add_ids(rows, kFeatures, &id, 1);
    rows->add_floats(rows, kWeights, &weight, 1);
  }
  return NULL;
}

static const char* ParseLine(void* state, const char* line, size_t size, OarlockRows* rows) {
  (void)state;
  const char* fault = AddValues(line, line + size, rows);
  if (fault == NULL) {
    rows->end_row(rows);
  } else {
    rows->reject_row(rows, fault);
  }
  return NULL;
}

const OarlockParser* oarlock_parser(void) {
  static const OarlockParser parser = {.abi = OARLOCK_PARSER_ABI, .parse_line = ParseLine};
  return &parser;
}

// What users can set: the connection's settings and an index's options.
#pragma once

#include "core/filter/directory.h"
#include "pg/base/server.h"

extern "C" {
#include <utils/relcache.h>
}

namespace hellpk::pg::prefilter {

extern bool enabled;
extern int cache_kilobytes;

// Why this transaction's lookups must not trust any prefilter's refusal, or null.
const char* why_bypassed();

// At DEBUG1, a prefilter that is not used says why. A null reason says nothing.
inline bool wants_reasons() { return message_level_is_interesting(DEBUG1); }
void report_unused(Oid index, const char* reason);

// Only a build reads these. Afterwards the metapage is what counts.
struct Options {
  int32 varlena_header;
  filter::KindCode kind;
  double false_positive_rate;
  bool deferred;
};

bytea* parse_options(Datum options, bool validate);
Options options_of(Relation index);

}  // namespace hellpk::pg::prefilter

// What evaluating a partial index's predicate can do.
#pragma once

#include "pg/base/server.h"

extern "C" {
#include <utils/relcache.h>
}

namespace hellpk::pg::prefilter {

// Whether the index's predicate, if any, can neither fail nor run a user's code.
bool has_harmless_predicate(Relation index);

// Whether it can run code that a role other than a superuser wrote.
bool predicate_runs_user_code(Relation index);

}  // namespace hellpk::pg::prefilter

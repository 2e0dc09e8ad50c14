// Whether something can run code that a role other than a superuser wrote. None of these runs any.
//
// run_as_owner() does not shield such code from the connection that it runs in: temporary tables
// and types still shadow its names, and PL/pgSQL keeps what an earlier call resolved. So it must
// not run as the owner for a caller who lacks the owner's rights.
#pragma once

#include "pg/base/server.h"

extern "C" {
#include <nodes/nodes.h>
}

namespace hellpk::pg {

bool is_user_function(Oid function, void* = nullptr);
bool runs_user_code(Node* expression, void* = nullptr);

// The input function of a type that is or contains a domain runs that domain's checks.
bool input_runs_user_code(Oid type);

}  // namespace hellpk::pg

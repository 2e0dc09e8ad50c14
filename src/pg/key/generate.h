// New keys, from this process's generator.
#pragma once

#include <optional>

#include "pg/key/datum.h"

namespace hellpk::pg {

// A root when `parent` is null; stamped by the clock when there is no `created_at`.
Key new_key(Format format, const Key* parent, int32 domain, std::optional<TimestampTz> created_at);

// The root that stands for a value of type int2, int4, int8, uuid or text.
Key foreign_root(Format format, Datum value, Oid type, int32 domain = 0);

}  // namespace hellpk::pg

// A table's primary key, and ranges of it.
#pragma once

#include <span>

#include "pg/base/callback.h"
#include "pg/base/server.h"

extern "C" {
#include <access/attnum.h>
#include <nodes/pg_list.h>
#include <utils/relcache.h>
}

namespace hellpk::pg {

// The index behind the table's primary key, deferrable or not; InvalidOid if it has none.
Oid primary_key_index(Relation table);
Oid primary_key_index(Oid table);

std::span<const AttrNumber> key_column_numbers(Oid index);

// The names (char*) of the primary key's columns, in the key's order; NIL if it has none.
List* primary_key_columns(Oid table);

Oid base_type_of_column(Oid table, const char* column);

// Returns input(), which parses a value of a key column's base type. A domain within that type has
// checks that the table's owner chose, and they must not run with the caller's rights.
Datum parse_key_value(Oid table, Oid type, Callback<Datum()> input);

// False if those checks run user code and the caller is not the owner. Parsing is then an error.
bool may_parse_key_value(Oid table, Oid type);

// Values for the leading columns of a primary key. It sorts before every longer key that it begins.
using KeyPrefix = std::span<const Datum>;

// lower <= key < upper. An empty bound is no bound.
struct KeyRange {
  KeyPrefix lower;
  KeyPrefix upper;
};

// Reads a range from two text[] arguments, the second of which follows the first.
KeyRange key_range_argument(Oid table, FunctionCallInfo fcinfo, int lower_position);

}  // namespace hellpk::pg

#include "pg/table/primary_key.h"

#include "pg/base/catalog.h"
#include "pg/base/compat.h"
#include "pg/base/list.h"
#include "pg/base/privileges.h"
#include "pg/base/user_code.h"

extern "C" {
#include <access/relation.h>
#include <access/transam.h>
#include <catalog/pg_index.h>
#include <catalog/pg_type.h>
#include <miscadmin.h>
#include <utils/array.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
}

namespace hellpk::pg {
namespace {

Form_pg_index index_entry(Oid index) {
  return fields_of<Form_pg_index>(cached_row(INDEXRELID, index));
}

KeyPrefix bound_argument(Oid table, FunctionCallInfo fcinfo, int position, const char* which) {
  if (PG_ARGISNULL(position)) return {};
  const List* key = primary_key_columns(table);
  if (key == NIL) {
    ereport(
        ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
        errmsg("table \"%s\" has no primary key for the bounds to apply to", get_rel_name(table)),
        errhint("Use range_fingerprint() with a WHERE clause."));
  }
  Datum* values = nullptr;
  bool* is_null = nullptr;
  int count = 0;
  deconstruct_array(PG_GETARG_ARRAYTYPE_P(position), TEXTOID, -1, false, TYPALIGN_INT, &values,
                    &is_null, &count);
  if (count == 0 || count > list_length(key)) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("%s bound has %d values, but the primary key of table \"%s\" has %d", which,
                   count, get_rel_name(table), list_length(key)),
            errhint("Give values for the key's leading columns, or NULL for no bound."));
  }
  for (int i = 0; i < count; ++i) {
    if (is_null[i]) {
      ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
              errmsg("%s bound contains a null value", which),
              errhint("Give values for the key's leading columns, or NULL for no bound."));
    }
    // A bound is compared, not stored: the column's length, precision and domain do not apply.
    Oid input = InvalidOid;
    Oid parameter = InvalidOid;
    const Oid type = base_type_of_column(table, static_cast<char*>(list_nth(key, i)));
    getTypeInputInfo(type, &input, &parameter);
    values[i] = parse_key_value(table, type, [&] {
      return OidInputFunctionCall(input, TextDatumGetCString(values[i]), parameter, -1);
    });
  }
  return {values, static_cast<size_t>(count)};
}

}  // namespace

// RelationGetPrimaryKeyIndex() overlooks deferrable keys before 18, so search the indexes.
Oid primary_key_index(Relation table) {
  for (const Oid index : Each<Oid>(RelationGetIndexList(table))) {
    if (index_entry(index)->indisprimary) return index;
  }
  return InvalidOid;
}

Oid primary_key_index(Oid table) {
  Relation relation = relation_open(table, AccessShareLock);
  const Oid index = primary_key_index(relation);
  relation_close(relation, NoLock);
  return index;
}

std::span<const AttrNumber> key_column_numbers(Oid index) {
  Form_pg_index entry = index_entry(index);
  return {entry->indkey.values, static_cast<size_t>(entry->indnkeyatts)};
}

List* primary_key_columns(Oid table) {
  const Oid index = primary_key_index(table);
  List* names = NIL;
  if (!OidIsValid(index)) return names;
  for (const AttrNumber number : key_column_numbers(index)) {
    names = lappend(names, get_attname(table, number, false));
  }
  return names;
}

Oid base_type_of_column(Oid table, const char* column) {
  return getBaseType(get_atttype(table, get_attnum(table, column)));
}

bool may_parse_key_value(Oid table, Oid type) {
  return owns_relation(table, GetUserId()) || !input_runs_user_code(type);
}

Datum parse_key_value(Oid table, Oid type, Callback<Datum()> input) {
  if (type < FirstNormalObjectId || (get_typtype(type) == TYPTYPE_BASE && !type_is_array(type)) ||
      type_is_enum(type)) {
    return input();
  }
  if (!may_parse_key_value(table, type)) refuse_user_code(table, "bounds on its key");
  Datum value = 0;
  Relation relation = relation_open(table, NoLock);
  run_as_owner(relation, [&] { value = input(); });
  relation_close(relation, NoLock);
  return value;
}

KeyRange key_range_argument(Oid table, FunctionCallInfo fcinfo, int lower_position) {
  return {bound_argument(table, fcinfo, lower_position, "lower"),
          bound_argument(table, fcinfo, lower_position + 1, "upper")};
}

}  // namespace hellpk::pg

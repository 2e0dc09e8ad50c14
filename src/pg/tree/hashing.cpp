#include "pg/tree/hashing.h"

#include "pg/base/catalog.h"
#include "pg/base/own_objects.h"
#include "pg/encoding/utf8.h"
#include "pg/tree/stored_value.h"

extern "C" {
#include <access/transam.h>
#include <catalog/pg_enum.h>
#include <catalog/pg_type.h>
#include <miscadmin.h>
#include <utils/lsyscache.h>
}

namespace hellpk::pg::tree {
namespace {

// A label can be renamed under a writer's feet. The encoder reads labels from the system cache, so
// this does too, and with their versions: no signature comes back once a label has changed.
void note_labels(Oid type, ByteBuffer& out) {
  scan_catalog(EnumRelationId, EnumTypIdLabelIndexId, Anum_pg_enum_enumtypid, type,
               [&](HeapTuple listed) {
                 const Oid label = fields_of<Form_pg_enum>(listed)->oid;
                 HeapTuple cached = SearchSysCache1(ENUMOID, ObjectIdGetDatum(label));
                 if (cached == nullptr) return;
                 out.put_leb128(label);
                 out.put_leb128(HeapTupleHeaderGetRawXmin(cached->t_data));
                 out.put_frame(as_bytes(NameStr(fields_of<Form_pg_enum>(cached)->enumlabel)));
                 ReleaseSysCache(cached);
               });
}

bool note_type(Oid type, ByteBuffer& out) {
  check_stack_depth();
  type = getBaseType(type);
  out.put_leb128(type);
  if (const Oid element = get_element_type(type); OidIsValid(element))
    return note_type(element, out);
  switch (get_typtype(type)) {
    case TYPTYPE_BASE:
      return type < FirstGenbkiObjectId || type == own_objects().key_type;
    case TYPTYPE_ENUM:
      note_labels(type, out);
      return true;
    case TYPTYPE_RANGE:
      return note_type(get_range_subtype(type), out);
    case TYPTYPE_MULTIRANGE:
      return note_type(get_multirange_range(type), out);
    default:
      return false;
  }
}

}  // namespace

// A partition's columns may lie in another order, so this sums them, each with its number in the
// table. Without the number, two columns could trade names unnoticed.
uint64 hashing_signature(Oid table, TupleDesc columns) {
  if (text_needs_conversion()) return 0;
  uint64 sum = 0;
  ByteBuffer facts;
  for (int i = 0; i < columns->natts; ++i) {
    const auto* column = TupleDescAttr(columns, i);
    if (column->attisdropped) continue;
    const bool is_virtual =
        column->attgenerated != '\0' && column->attgenerated != ATTRIBUTE_GENERATED_STORED;
    facts.clear();
    facts.put_frame(as_bytes(NameStr(column->attname)));
    facts.put_big_endian(get_attnum(table, NameStr(column->attname)));
    if (is_virtual || !note_type(column->atttypid, facts)) return 0;
    sum += fingerprint::hash_row(facts.bytes()).words[0];
  }
  return sum | 1;
}

}  // namespace hellpk::pg::tree

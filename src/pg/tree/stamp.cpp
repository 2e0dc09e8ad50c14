#include "pg/tree/stamp.h"

#include "pg/base/catalog.h"
#include "pg/base/compat.h"
#include "pg/base/list.h"
#include "pg/base/own_objects.h"

extern "C" {
#include <access/htup_details.h>
#include <catalog/dependency.h>
#include <catalog/pg_collation.h>
#include <catalog/pg_database.h>
#include <catalog/pg_extension.h>
#include <catalog/pg_proc.h>
#include <catalog/pg_type.h>
#include <miscadmin.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
#include <utils/syscache.h>
#include <utils/typcache.h>
}

namespace hellpk::pg::tree {
namespace {

// What the library says now; empty if it has no versions.
Bytes actual_version(PGFunction function, Oid object) {
  LOCAL_FCINFO(call, 1);
  InitFunctionCallInfoData(*call, nullptr, 1, InvalidOid, nullptr, nullptr);
  call->args[0] = {ObjectIdGetDatum(object), false};
  const Datum version = function(call);
  return call->isnull ? Bytes{} : content_of(version);
}

}  // namespace

// Its text columns are the ones that name a locale, a library or a version, in every release.
void StampMaker::note_environment_row(Oid catalog, HeapTuple row) {
  Relation relation = table_open(catalog, AccessShareLock);
  TupleDesc columns = RelationGetDescr(relation);
  for (int i = 0; i < columns->natts; ++i) {
    if (TupleDescAttr(columns, i)->atttypid != TEXTOID) continue;
    bool is_null = false;
    const Datum value = heap_getattr(row, i + 1, columns, &is_null);
    put_sized(is_null ? Bytes{} : content_of(value), environment_);
  }
  table_close(relation, AccessShareLock);
}

void StampMaker::note_collation(Oid collation) {
  if (!OidIsValid(collation) || collation == C_COLLATION_OID) return;
  if (list_member_oid(collations_, collation)) return;
  collations_ = lappend_oid(collations_, collation);

  const bool is_default = collation == DEFAULT_COLLATION_OID;
  const int cache = is_default ? DATABASEOID : COLLOID;
  const Oid object = is_default ? MyDatabaseId : collation;
  HeapTuple row = cached_row(cache, object);
  note_environment_row(is_default ? DatabaseRelationId : CollationRelationId, row);

  const Bytes actual = actual_version(
      is_default ? pg_database_collation_actual_version : pg_collation_actual_version, object);
  put_sized(actual, environment_);
}

void StampMaker::note_inner_collations(Oid type) {
  check_stack_depth();
  if (type == JSONBOID || type == JSONBARRAYOID) return note_collation(DEFAULT_COLLATION_OID);
  if (type < FirstNormalObjectId) return;
  const char kind = get_typtype(type);
  if (kind == TYPTYPE_DOMAIN) {
    note_inner_collations(getBaseType(type));
  } else if (kind == TYPTYPE_MULTIRANGE) {
    note_inner_collations(get_multirange_range(type));
  } else if (kind == TYPTYPE_RANGE) {
    note_collation(get_range_collation(type));
    note_inner_collations(get_range_subtype(type));
  } else if (kind == TYPTYPE_COMPOSITE) {
    TupleDesc fields = lookup_rowtype_tupdesc_copy(type, -1);
    for (int i = 0; i < fields->natts; ++i) {
      if (TupleDescAttr(fields, i)->attisdropped) continue;
      note_collation(TupleDescAttr(fields, i)->attcollation);
      note_inner_collations(TupleDescAttr(fields, i)->atttypid);
    }
  } else {
    note_inner_collations(get_element_type(type));
  }
}

// An update may bring a library that works differently, and touch no function's catalog row.
// Ours are left out, because they keep to the row encoding's version.
void StampMaker::note_extension_of(Oid catalog, Oid object) {
  if (object < FirstNormalObjectId) return;
  const Oid extension = getExtensionOfObject(catalog, object);
  if (!OidIsValid(extension) || extension == own_objects().extension) return;
  scan_catalog(ExtensionRelationId, ExtensionOidIndexId, Anum_pg_extension_oid, extension,
               [&](HeapTuple row) { note_environment_row(ExtensionRelationId, row); });
}

void StampMaker::note_send_function(Oid type) {
  if (type < FirstNormalObjectId) return;
  HeapTuple row = cached_row(TYPEOID, type);
  const Oid send = fields_of<Form_pg_type>(row)->typsend;
  note_environment_row(TypeRelationId, row);
  note_extension_of(TypeRelationId, type);
  if (!OidIsValid(send)) return;
  environment_.put_leb128(send);
  note_environment_row(ProcedureRelationId, cached_row(PROCOID, send));
  note_extension_of(ProcedureRelationId, send);
}

bool prints_values_as_xml(Node* expression, void* context) {
  if (expression == nullptr) return false;
  const XmlExpr* xml = IsA(expression, XmlExpr) ? castNode(XmlExpr, expression) : nullptr;
  return (xml != nullptr && (xml->op == IS_XMLELEMENT || xml->op == IS_XMLFOREST)) ||
         walk_expression(expression, prints_values_as_xml, context);
}

Stamp StampMaker::finish() {
  Stamp stamp;
  stamp.without_environment = fingerprint::hash_row(definitions.bytes()).words[0];
  definitions.put(environment_.bytes());
  stamp.whole = fingerprint::hash_row(definitions.bytes()).words[0];
  return stamp;
}

}  // namespace hellpk::pg::tree

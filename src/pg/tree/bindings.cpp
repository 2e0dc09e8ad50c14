#include "pg/tree/bindings.h"

#include "pg/base/allocate.h"
#include "pg/base/compat.h"
#include "pg/base/list.h"
#include "pg/base/own_objects.h"
#include "pg/base/privileges.h"
#include "pg/base/user_code.h"

extern "C" {
#include <catalog/pg_operator.h>
#include <catalog/pg_proc.h>
#include <catalog/pg_type.h>
#include <miscadmin.h>
#include <parser/parse_type.h>
#include <utils/array.h>
#include <utils/builtins.h>
#include <utils/fmgroids.h>
#include <utils/lsyscache.h>
}

namespace hellpk::pg::tree {
namespace {

void add_object(Oid catalog, Oid object, void* objects) {
  if (object < FirstNormalObjectId) return;
  List*& list = *static_cast<List**>(objects);
  list = lappend(list, make<ObjectAddress>(catalog, object, 0));
}

bool add_function(Oid function, void* objects) {
  add_object(ProcedureRelationId, function, objects);
  return false;
}

bool add_objects_in(Node* node, void* objects) {
  if (node == nullptr) return false;
  switch (nodeTag(node)) {
    case T_Aggref:
    case T_FuncExpr:
      check_functions_in_node(node, add_function, objects);
      break;
    case T_OpExpr:
    case T_DistinctExpr:
    case T_NullIfExpr:
      add_object(OperatorRelationId, reinterpret_cast<OpExpr*>(node)->opno, objects);
      break;
    case T_ScalarArrayOpExpr:
      add_object(OperatorRelationId, castNode(ScalarArrayOpExpr, node)->opno, objects);
      break;
    case T_RowCompareExpr: {
      const List* operators = castNode(RowCompareExpr, node)->opnos;
      for (const Oid op : Each<Oid>(operators)) {
        add_object(OperatorRelationId, op, objects);
      }
      break;
    }
    case T_Const:
    case T_ArrayExpr:
    case T_RowExpr:
    case T_RelabelType:
    case T_CoerceViaIO:
    case T_CoerceToDomain:
    case T_ArrayCoerceExpr:
    case T_ConvertRowtypeExpr:
      add_object(TypeRelationId, exprType(node), objects);
      break;
    default:
      break;
  }
  return walk_expression(node, add_objects_in, objects);
}

bool add_types_of_literals(Node* node, void* objects) {
  if (node == nullptr) return false;
  if (IsA(node, TypeCast) && IsA(castNode(TypeCast, node)->arg, A_Const)) {
    const Oid type = typenameTypeId(nullptr, castNode(TypeCast, node)->typeName);
    if (!type_is_enum(type)) add_object(TypeRelationId, type, objects);
  }
  return walk_raw_expression(node, add_types_of_literals, objects);
}

const ObjectAddress& object_at(const List* objects, int index) {
  return *static_cast<ObjectAddress*>(list_nth(objects, index));
}

// Such as "function public.weight(integer)". It is never translated, and has no OID in it.
char* identity_of(const ObjectAddress& object) {
  return psprintf("%s %s", getObjectTypeDescription(&object, false),
                  getObjectIdentity(&object, false));
}

Oid owner_of(const ObjectAddress& object) {
  return GetSysCacheOid1(get_object_catcache_oid(object.classId),
                         get_object_attnum_owner(object.classId),
                         ObjectIdGetDatum(object.objectId));
}

}  // namespace

List* objects_named_in(Node* expression) {
  List* objects = NIL;
  add_objects_in(expression, &objects);
  return objects;
}

char* describe_bindings(const List* objects) {
  const auto texts = make_array<Datum>(2 * list_length(objects));
  for (int i = 0; i < list_length(objects); ++i) {
    const ObjectAddress& object = object_at(objects, i);
    texts[2 * i] = CStringGetTextDatum(identity_of(object));
    texts[2 * i + 1] = CStringGetTextDatum(GetUserNameFromId(owner_of(object), false));
  }
  ArrayType* array = construct_array(texts.data(), texts.size(), TEXTOID, -1, false, TYPALIGN_INT);
  return OidOutputFunctionCall(F_ARRAY_OUT, PointerGetDatum(array));
}

Bindings::Bindings(Relation table, const char* description, bool is_for_owner)
    : table_(RelationGetRelid(table)),
      table_owner_(table->rd_rel->relowner),
      is_for_owner_(is_for_owner) {
  if (description == nullptr) return;
  const Datum array = OidInputFunctionCall(F_ARRAY_IN, const_cast<char*>(description), TEXTOID, -1);
  Datum* texts = nullptr;
  int count = 0;
  deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &texts, nullptr,
                    &count);
  listed_ = {texts, static_cast<size_t>(count)};
}

// A restore may give the objects to another owner, which is safe if that one gains nothing.
bool Bindings::allows(const ObjectAddress& object) const {
  const Oid owner = owner_of(object);
  const bool is_trusted =
      has_privs_of_role(owner, table_owner_) || is_own_object(object.classId, object.objectId);
  if (listed_.empty()) return is_trusted;
  const char* identity = identity_of(object);
  for (size_t i = 0; i + 1 < listed_.size(); i += 2) {
    if (strcmp(TextDatumGetCString(listed_[i]), identity) != 0) continue;
    return is_trusted ||
           strcmp(TextDatumGetCString(listed_[i + 1]), GetUserNameFromId(owner, false)) == 0;
  }
  return false;
}

void Bindings::require(const char* aggregate, const ObjectAddress& object) const {
  if (allows(object)) return;
  ereport(
      ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
      errmsg("aggregate \"%s\" would use %s of role \"%s\", which is not part of its definition",
             aggregate, identity_of(object), GetUserNameFromId(owner_of(object), false)),
      listed_.empty()
          ? errdetail("The tree has no list of what it uses, like any made by hellpk 0.1.0.")
          : 0,
      errhint("If that object is the right one, drop the tree of table \"%s\" and create it again. "
              "Otherwise drop or rename the object.",
              get_rel_name(table_)));
}

void Bindings::check_literals(const char* aggregate, Node* raw_expression) const {
  List* types = NIL;
  add_types_of_literals(raw_expression, &types);
  for (ObjectAddress* type : Each<ObjectAddress*>(types)) {
    require(aggregate, *type);
    if (!is_for_owner_ && input_runs_user_code(type->objectId))
      refuse_user_code(table_, "its tree's aggregates");
  }
}

void Bindings::check(const char* aggregate, Node* expression) const {
  const List* objects = objects_named_in(expression);
  for (ObjectAddress* object : Each<ObjectAddress*>(objects)) require(aggregate, *object);
}

}  // namespace hellpk::pg::tree

#include "pg/tree/monoid_definition.h"

#include "pg/base/allocate.h"
#include "pg/base/catalog.h"
#include "pg/base/compat.h"
#include "pg/base/list.h"
#include "pg/base/own_objects.h"
#include "pg/base/text_settings.h"
#include "pg/table/table_query.h"

extern "C" {
#include <access/htup_details.h>
#include <access/sysattr.h>
#include <catalog/namespace.h>
#include <catalog/pg_aggregate.h>
#include <catalog/pg_proc.h>
#include <catalog/pg_type.h>
#include <executor/executor.h>
#include <miscadmin.h>
#include <optimizer/optimizer.h>
#include <optimizer/tlist.h>
#include <parser/parse_agg.h>
#include <parser/parse_clause.h>
#include <parser/parse_coerce.h>
#include <parser/parse_collate.h>
#include <parser/parse_expr.h>
#include <parser/parse_relation.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/regproc.h>
#include <utils/rel.h>
#include <utils/ruleutils.h>
#include <utils/syscache.h>
#include <utils/typcache.h>
}

namespace hellpk::pg::tree {
namespace {

// Whether it is a plain call of range_fingerprint, by a name that can be the extension's.
bool calls_range_fingerprint(Node* raw) {
  if (!IsA(raw, FuncCall)) return false;
  const auto* call = castNode(FuncCall, raw);
  if (call->args == NIL || list_length(call->args) >= FUNC_MAX_ARGS || call->agg_order != NIL ||
      call->agg_distinct || call->func_variadic || call->over != nullptr ||
      IsA(llast(call->args), NamedArgExpr)) {
    return false;
  }
  char* schema = nullptr;
  char* name = nullptr;
  DeconstructQualifiedName(call->funcname, &schema, &name);
  return strcmp(name, "range_fingerprint") == 0 &&
         (schema == nullptr || get_namespace_oid(schema, true) == own_objects().schema);
}

// Any exact overload would beat our variadic aggregate, so its name is not looked up.
Node* transform_call(ParseState* parser, Node* raw) {
  if (!calls_range_fingerprint(raw)) return transformExpr(parser, raw, EXPR_KIND_SELECT_TARGET);
  const auto* given = castNode(FuncCall, raw);
  List* arguments = NIL;
  for (Node* argument : Each<Node*>(given->args)) {
    arguments = lappend(arguments, transformExpr(parser, argument, EXPR_KIND_SELECT_TARGET));
  }
  parser->p_expr_kind = EXPR_KIND_SELECT_TARGET;
  Aggref* call = make_fingerprint_call(parser, arguments, given->location);
  call->aggfilter = reinterpret_cast<Expr*>(
      transformWhereClause(parser, given->agg_filter, EXPR_KIND_FILTER, "FILTER"));
  return as_node(call);
}

// The arguments, then the filter if there is one, ready to run.
List* inputs_of(const Aggref* call, Relation table) {
  List* inputs = get_tlist_exprs(call->args, false);
  if (call->aggfilter != nullptr) inputs = lappend(inputs, call->aggfilter);
  Node* expanded = expand_virtual_columns(as_node(inputs), table);
  return reinterpret_cast<List*>(expression_planner(reinterpret_cast<Expr*>(expanded)));
}

bool note_function(Oid function, void* context) {
  auto& stamp = *static_cast<StampMaker*>(context);
  HeapTuple tuple = cached_row(PROCOID, function);
  stamp.definitions.put_leb128(function);
  stamp.definitions.put_leb128(HeapTupleHeaderGetRawXmin(tuple->t_data));
  // One transaction may build the tree and then replace the function again.
  stamp.definitions.put(&tuple->t_self, sizeof tuple->t_self);
  stamp.note_extension_of(ProcedureRelationId, function);
  return false;
}

// A composite type that no column has may change its fields' types, stored states notwithstanding.
void note_layout(Oid type, StampMaker& stamp) {
  check_stack_depth();
  if (!OidIsValid(type)) return;
  type = getBaseType(type);
  stamp.definitions.put_leb128(type);
  stamp.note_extension_of(TypeRelationId, type);
  note_layout(get_element_type(type), stamp);
  note_layout(get_range_subtype(type), stamp);
  note_layout(get_multirange_range(type), stamp);
  if (get_typtype(type) != TYPTYPE_COMPOSITE) return;
  TupleDesc fields = lookup_rowtype_tupdesc_copy(type, -1);
  for (int i = 0; i < fields->natts; ++i) {
    const auto* field = TupleDescAttr(fields, i);
    stamp.definitions.put_frame(as_bytes(NameStr(field->attname)));
    note_layout(field->atttypid, stamp);
  }
}

bool note_functions_in(Node* node, void* context) {
  if (node == nullptr) return false;
  auto& stamp = *static_cast<StampMaker*>(context);
  check_functions_in_node(node, note_function, &stamp);
  stamp.note_collation(exprInputCollation(node));
  if (IsA(node, Var)) {
    stamp.note_collation(exprCollation(node));
    stamp.note_inner_collations(exprType(node));
  }
  return walk_expression(node, note_functions_in, &stamp);
}

// range_fingerprint is only stable because it reads labels and names, which the table's stamp
// covers as long as it is given plain columns.
bool fingerprints_columns(const Aggref* call) {
  for (TargetEntry* argument : Each<TargetEntry*>(call->args)) {
    if (!IsA(argument->expr, Var)) return false;
  }
  return call->aggfnoid == own_objects().range_fingerprint;
}

class Compiler {
 public:
  Compiler(const char* name, Aggref* call, StampMaker& stamp)
      : name_(name), call_(call), stamp_(stamp) {}

  void compile_support_functions(Monoid& monoid) {
    HeapTuple tuple = cached_row(AGGFNOID, call_->aggfnoid);
    const auto& entry = *fields_of<Form_pg_aggregate>(tuple);
    Oid inputs[FUNC_MAX_ARGS];
    const int count = get_aggregate_argtypes(call_, inputs);
    Oid state = resolve_aggregate_transtype(call_->aggfnoid, entry.aggtranstype, inputs, count);
    require_storable(entry, state);
    note_layout(state, stamp_);
    for (int i = 0; i < count; ++i) note_layout(inputs[i], stamp_);
    get_typlenbyval(state, &monoid.state.length, &monoid.state.by_value);
    monoid.state_type = state;
    monoid.neutral_text = initial_state(tuple);

    const Oid collation = call_->inputcollid;
    Expr* call = nullptr;
    build_aggregate_transfn_expr(inputs, count, 0, call_->aggvariadic, state, collation,
                                 entry.aggtransfn, InvalidOid, &call, nullptr);
    monoid.transition = prepare_stored(call);
    // CREATE AGGREGATE checks this too, but the function can be made strict afterwards.
    if (monoid.transition->flinfo->fn_strict && monoid.neutral_text == nullptr &&
        (count == 0 || !IsBinaryCoercible(inputs[0], state))) {
      refuse_aggregate(name_,
                       "It has a strict transition function and no initial state, and its "
                       "input is not of the state's type.");
    }
    build_aggregate_transfn_expr(&state, 1, 0, false, state, collation, entry.aggcombinefn,
                                 InvalidOid, &call, nullptr);
    monoid.combine = prepare_stored(call);
    if (state == INTERNALOID) {
      build_aggregate_serialfn_expr(entry.aggserialfn, &call);
      monoid.serialize = prepare_stored(call);
      build_aggregate_deserialfn_expr(entry.aggdeserialfn, &call);
      monoid.deserialize = prepare_stored(call);
    }
    if (OidIsValid(entry.aggfinalfn)) {
      build_aggregate_finalfn_expr(inputs, entry.aggfinalextra ? count + 1 : 1, state,
                                   call_->aggtype, collation, entry.aggfinalfn, &call);
      monoid.finalize = prepare(castNode(FuncExpr, call));
    }
  }

 private:
  void require_storable(const FormData_pg_aggregate& entry, Oid state) const {
    const char* aggregate = format_procedure(call_->aggfnoid);
    if (!OidIsValid(entry.aggcombinefn)) {
      refuse_aggregate(name_, psprintf("%s has no combine function.", aggregate));
    }
    if (state == INTERNALOID && !OidIsValid(entry.aggserialfn)) {
      refuse_aggregate(
          name_, psprintf("%s has an internal state and no serialization function.", aggregate));
    }
    if (state != INTERNALOID && get_typtype(state) == TYPTYPE_PSEUDO) {
      refuse_aggregate(
          name_, psprintf("%s has a state of pseudo-type %s.", aggregate, format_type_be(state)));
    }
  }

  const char* initial_state(HeapTuple aggregate) {
    bool is_null = false;
    const Datum initial =
        SysCacheGetAttr(AGGFNOID, aggregate, Anum_pg_aggregate_agginitval, &is_null);
    if (is_null) return nullptr;
    put_sized(content_of(initial), stamp_.definitions);
    return TextDatumGetCString(initial);
  }

  // For a function whose results end up in the tree.
  SupportCall prepare_stored(Expr* expression) {
    auto* call = castNode(FuncExpr, expression);
    if (func_volatile(call->funcid) != PROVOLATILE_IMMUTABLE && !fingerprints_columns(call_)) {
      refuse_aggregate(name_, psprintf("Its support function %s is not marked IMMUTABLE.",
                                       format_procedure(call->funcid)));
    }
    note_function(call->funcid, &stamp_);
    return prepare(call);
  }

  static SupportCall prepare(FuncExpr* call) {
    auto* function = make<FmgrInfo>();
    fmgr_info(call->funcid, function);
    fmgr_info_set_expr(as_node(call), function);
    const int count = list_length(call->args);
    auto* frame = static_cast<FunctionCallInfo>(palloc0(SizeForFunctionCallInfo(count)));
    InitFunctionCallInfoData(*frame, function, count, call->inputcollid, nullptr, nullptr);
    return frame;
  }

  const char* name_;
  Aggref* call_;
  StampMaker& stamp_;
};

}  // namespace

void refuse_aggregate(const char* name, const char* reason) {
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("aggregate \"%s\" cannot be kept in a fingerprint tree", name),
          errdetail_internal("%s", reason));
}

Aggref* parse_aggregate_call(Relation table, const char* name, const char* text,
                             const Bindings* bindings) {
  Node* raw = parse_expression(text);
  if (bindings != nullptr) bindings->check_literals(name, raw);
  ParseState* parser = make_parsestate(nullptr);
  ParseNamespaceItem* columns =
      addRangeTableEntryForRelation(parser, table, AccessShareLock, nullptr, false, true);
  addNSItemToQuery(parser, columns, false, true, true);
  Node* parsed = transform_call(parser, raw);
  if (!IsA(parsed, Aggref)) {
    refuse_aggregate(name, psprintf("\"%s\" is not one call of an aggregate function.", text));
  }
  assign_expr_collations(parser, parsed);

  auto* call = castNode(Aggref, parsed);
  if (call->aggdistinct != NIL || call->aggorder != NIL) {
    refuse_aggregate(name, "States made with DISTINCT or ORDER BY cannot be combined.");
  }
  Bitmapset* used = nullptr;
  // This cannot enter subqueries. A virtual column may stand for a system column.
  if (!parser->p_hasSubLinks) pull_varattnos(expand_virtual_columns(parsed, table), 1, &used);
  const int first = bms_next_member(used, -1);
  if (parser->p_hasSubLinks || (first >= 0 && first + FirstLowInvalidHeapAttributeNumber <= 0)) {
    refuse_aggregate(name, "It may use the table's ordinary columns only.");
  }
  return call;
}

char* portable_text_of(Aggref* call, Relation table) {
  List* context = deparse_context_for(RelationGetRelationName(table), RelationGetRelid(table));
  char* text = nullptr;
  with_text_settings([&] { text = deparse_expression(as_node(call), context, false, false); });
  return text;
}

Monoid describe_monoid(const char* name, Aggref* call, StampMaker& stamp) {
  if (const AclResult access = execute_permission(call->aggfnoid, GetUserId());
      access != ACLCHECK_OK) {
    aclcheck_error(access, OBJECT_AGGREGATE, get_func_name(call->aggfnoid));
  }
  const char* parsed = nodeToString(call);
  stamp.definitions.put_frame(as_bytes(parsed));
  note_functions_in(as_node(call), &stamp);

  Monoid monoid{};
  monoid.name = name;
  monoid.call = call;
  Compiler(name, call, stamp).compile_support_functions(monoid);
  return monoid;
}

void prepare_monoid(Monoid& monoid, Relation table) {
  List* inputs = inputs_of(monoid.call, table);
  if (contain_mutable_functions(as_node(inputs))) {
    refuse_aggregate(monoid.name,
                     "Functions in its arguments and filter must be marked IMMUTABLE.");
  }
  if (prints_values_as_xml(as_node(inputs)))
    refuse_aggregate(monoid.name, "It prints values as XML, which depends on settings.");
  pull_varattnos(as_node(inputs), 1, &monoid.columns);
  monoid.arguments = ExecInitExprList(inputs, nullptr);
  if (monoid.call->aggfilter != nullptr) {
    monoid.filter = static_cast<ExprState*>(llast(monoid.arguments));
    monoid.arguments = list_delete_last(monoid.arguments);
  }
  monoid.neutral = {0, monoid.neutral_text == nullptr};
  if (monoid.neutral.isnull) return;
  Oid input = InvalidOid;
  Oid parameter = InvalidOid;
  getTypeInputInfo(monoid.state_type, &input, &parameter);
  monoid.neutral.value =
      OidInputFunctionCall(input, const_cast<char*>(monoid.neutral_text), parameter, -1);
}

}  // namespace hellpk::pg::tree

#include "pg/tree/monoid_definition.h"

#include "pg/common/allocate.h"
#include "pg/common/compat.h"
#include "pg/fingerprint/own_objects.h"
#include "pg/fingerprint/scalar_encoding.h"

extern "C" {
#include <access/htup_details.h>
#include <access/sysattr.h>
#include <catalog/pg_aggregate.h>
#include <catalog/pg_type.h>
#include <executor/executor.h>
#include <miscadmin.h>
#include <optimizer/optimizer.h>
#include <optimizer/tlist.h>
#include <parser/parse_agg.h>
#include <parser/parse_collate.h>
#include <parser/parse_expr.h>
#include <parser/parse_relation.h>
#include <parser/parser.h>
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

template <typename T>
Node* as_node(T* node) {
  return reinterpret_cast<Node*>(node);
}

Node* parse_expression(const char* text) {
  // Alone, it cannot close the parenthesis; inside them, it cannot have a FROM clause.
  raw_parser(text, RAW_PARSE_PLPGSQL_EXPR);
  const List* parsed = raw_parser(psprintf("SELECT (%s\n)", text), RAW_PARSE_DEFAULT);
  const auto* query = castNode(SelectStmt, linitial_node(RawStmt, parsed)->stmt);
  return linitial_node(ResTarget, query->targetList)->val;
}

// The arguments, then the filter if there is one, ready to run.
List* inputs_of(const Aggref* call, Relation table) {
  List* inputs = get_tlist_exprs(call->args, false);
  if (call->aggfilter != nullptr) inputs = lappend(inputs, call->aggfilter);
  Node* expanded = expand_virtual_columns(as_node(inputs), table);
  return reinterpret_cast<List*>(expression_planner(reinterpret_cast<Expr*>(expanded)));
}

bool note_function(Oid function, void* facts) {
  HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
  if (tuple == nullptr) elog(ERROR, "cache lookup failed for function %u", function);
  static_cast<ByteBuffer*>(facts)->put_varint(function);
  static_cast<ByteBuffer*>(facts)->put_varint(HeapTupleHeaderGetRawXmin(tuple->t_data));
  // One transaction may build the tree and then replace the function again.
  static_cast<ByteBuffer*>(facts)->put(&tuple->t_self, sizeof tuple->t_self);
  ReleaseSysCache(tuple);
  return false;
}

// A composite type that no column has may change its fields' types, stored states notwithstanding.
void note_layout(Oid type, ByteBuffer& facts) {
  check_stack_depth();
  if (!OidIsValid(type)) return;
  type = getBaseType(type);
  facts.put_varint(type);
  note_layout(get_element_type(type), facts);
  note_layout(get_range_subtype(type), facts);
  note_layout(get_multirange_range(type), facts);
  if (get_typtype(type) != TYPTYPE_COMPOSITE) return;
  TupleDesc fields = lookup_rowtype_tupdesc_copy(type, -1);
  for (int i = 0; i < fields->natts; ++i) {
    const auto* field = TupleDescAttr(fields, i);
    facts.put_frame(NameStr(field->attname), strlen(NameStr(field->attname)));
    note_layout(field->atttypid, facts);
  }
}

bool note_functions_in(Node* node, void* facts) {
  if (node == nullptr) return false;
  check_functions_in_node(node, note_function, facts);
  return walk_expression(node, note_functions_in, facts);
}

// range_fingerprint is only stable because it reads labels and names, which the table's stamp
// covers as long as it is given plain columns.
bool fingerprints_columns(const Aggref* call) {
  for (int i = 0; i < list_length(call->args); ++i) {
    if (!IsA(list_nth_node(TargetEntry, call->args, i)->expr, Var)) return false;
  }
  return is_range_fingerprint(call->aggfnoid);
}

class Compiler {
 public:
  Compiler(const char* name, Aggref* call, ByteBuffer& facts)
      : name_(name), call_(call), facts_(facts) {}

  void compile_support_functions(Monoid& monoid) {
    HeapTuple tuple = SearchSysCacheCopy1(AGGFNOID, ObjectIdGetDatum(call_->aggfnoid));
    if (tuple == nullptr) elog(ERROR, "cache lookup failed for aggregate %u", call_->aggfnoid);
    const auto& entry = *reinterpret_cast<Form_pg_aggregate>(GETSTRUCT(tuple));
    Oid inputs[FUNC_MAX_ARGS];
    const int count = get_aggregate_argtypes(call_, inputs);
    Oid state = resolve_aggregate_transtype(call_->aggfnoid, entry.aggtranstype, inputs, count);
    require_storable(entry, state);
    note_layout(state, facts_);
    for (int i = 0; i < count; ++i) note_layout(inputs[i], facts_);
    get_typlenbyval(state, &monoid.state.length, &monoid.state.by_value);
    monoid.neutral = initial_state(tuple, state);

    const Oid collation = call_->inputcollid;
    Expr* call = nullptr;
    build_aggregate_transfn_expr(inputs, count, 0, call_->aggvariadic, state, collation,
                                 entry.aggtransfn, InvalidOid, &call, nullptr);
    monoid.transition = prepare_stored(call);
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

  NullableDatum initial_state(HeapTuple aggregate, Oid type) {
    NullableDatum state;
    const Datum initial =
        SysCacheGetAttr(AGGFNOID, aggregate, Anum_pg_aggregate_agginitval, &state.isnull);
    if (state.isnull) return {0, true};
    put_sized(content_of(initial), facts_);
    Oid input = InvalidOid;
    Oid parameter = InvalidOid;
    getTypeInputInfo(type, &input, &parameter);
    state.value = OidInputFunctionCall(input, TextDatumGetCString(initial), parameter, -1);
    return state;
  }

  // For a function whose results end up in the tree.
  SupportCall prepare_stored(Expr* expression) {
    auto* call = castNode(FuncExpr, expression);
    if (func_volatile(call->funcid) != PROVOLATILE_IMMUTABLE && !fingerprints_columns(call_)) {
      refuse_aggregate(name_, psprintf("Its support function %s is not marked IMMUTABLE.",
                                       format_procedure(call->funcid)));
    }
    note_function(call->funcid, &facts_);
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
  ByteBuffer& facts_;
};

}  // namespace

void refuse_aggregate(const char* name, const char* reason) {
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("aggregate \"%s\" cannot be kept in a fingerprint tree", name),
          errdetail_internal("%s", reason));
}

Aggref* parse_aggregate_call(Relation table, const char* name, const char* text) {
  ParseState* parser = make_parsestate(nullptr);
  ParseNamespaceItem* columns =
      addRangeTableEntryForRelation(parser, table, AccessShareLock, nullptr, false, true);
  addNSItemToQuery(parser, columns, false, true, true);
  Node* parsed = transformExpr(parser, parse_expression(text), EXPR_KIND_SELECT_TARGET);
  if (!IsA(parsed, Aggref)) {
    refuse_aggregate(name, psprintf("\"%s\" is not one call of an aggregate function.", text));
  }
  assign_expr_collations(parser, parsed);

  auto* call = castNode(Aggref, parsed);
  if (call->aggdistinct != NIL || call->aggorder != NIL) {
    refuse_aggregate(name, "States made with DISTINCT or ORDER BY cannot be combined.");
  }
  Bitmapset* used = nullptr;
  if (!parser->p_hasSubLinks) pull_varattnos(parsed, 1, &used);  // which cannot enter subqueries
  const int first = bms_next_member(used, -1);
  if (parser->p_hasSubLinks || (first >= 0 && first + FirstLowInvalidHeapAttributeNumber <= 0)) {
    refuse_aggregate(name, "It may use the table's ordinary columns only.");
  }
  return call;
}

char* portable_text_of(Aggref* call, Relation table) {
  const int level = pin_text_settings();
  List* context = deparse_context_for(RelationGetRelationName(table), RelationGetRelid(table));
  char* text = deparse_expression(as_node(call), context, false, false);
  AtEOXact_GUC(true, level);
  return text;
}

Monoid compile_monoid(Relation table, const char* name, const char* text, ByteBuffer& facts) {
  Aggref* call = parse_aggregate_call(table, name, text);
  if (const AclResult access = execute_permission(call->aggfnoid, GetUserId());
      access != ACLCHECK_OK) {
    aclcheck_error(access, OBJECT_AGGREGATE, get_func_name(call->aggfnoid));
  }
  List* inputs = inputs_of(call, table);
  if (contain_mutable_functions(as_node(inputs))) {
    refuse_aggregate(name, "Functions in its arguments and filter must be marked IMMUTABLE.");
  }
  const char* parsed = nodeToString(call);
  facts.put_frame(parsed, strlen(parsed));
  note_functions_in(as_node(call), &facts);

  Monoid monoid{};
  monoid.name = name;
  monoid.text = text;
  monoid.result_type = call->aggtype;
  monoid.arguments = ExecInitExprList(inputs, nullptr);
  if (call->aggfilter != nullptr) {
    monoid.filter = static_cast<ExprState*>(llast(monoid.arguments));
    monoid.arguments = list_delete_last(monoid.arguments);
  }
  Compiler(name, call, facts).compile_support_functions(monoid);
  return monoid;
}

}  // namespace hellpk::pg::tree

#include "pg/table/table_query.h"

#include "pg/base/compat.h"
#include "pg/base/guard.h"
#include "pg/base/own_objects.h"

extern "C" {
#include <access/table.h>
#include <catalog/pg_aggregate.h>
#include <catalog/pg_type.h>
#include <parser/parse_agg.h>
#include <parser/parse_clause.h>
#include <parser/parse_coerce.h>
#include <parser/parse_collate.h>
#include <parser/parse_oper.h>
#include <parser/parse_relation.h>
#include <parser/parser.h>
#include <tcop/tcopprot.h>
#include <utils/lsyscache.h>
#include <utils/typcache.h>
}

namespace hellpk::pg {
namespace {

constexpr int kTableEntry = 1;  // of the range table

// What logs show in place of the SQL.
constexpr const char* kQueryText = "/* hellpk table scan */";

struct RowReceiver {
  DestReceiver receiver;
  Callback<void(TupleTableSlot*)> visit;

  // An exception must not pass through the executor's frames.
  static bool receive(TupleTableSlot* row, DestReceiver* self) {
    slot_getallattrs(row);
    guarded([&] { reinterpret_cast<RowReceiver*>(self)->visit(row); });
    return true;
  }
  static void start(DestReceiver*, int, TupleDesc) {}
  static void end(DestReceiver*) {}
};

Expr* as_expression(Node* node) { return reinterpret_cast<Expr*>(node); }

Node* join(BoolExprType connective, Node* left, Node* right) {
  return as_node(makeBoolExpr(connective, lappend(lappend(NIL, left), right), -1));
}

}  // namespace

AttrNumber column_number(Oid table, const char* column) {
  const AttrNumber number = get_attnum(table, column);
  if (number <= 0) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
            errmsg("column \"%s\" of table \"%s\" does not exist", column, get_rel_name(table)));
  }
  return number;
}

// A syntax error's position would otherwise be taken for one in the caller's own statement.
static const List* parse_text(const char* text, RawParseMode mode) {
  const auto point_into_text = [](void* parsed) {
    const int position = geterrposition();
    if (position <= 0) return;
    errposition(0);
    internalerrposition(position);
    internalerrquery(static_cast<const char*>(parsed));
  };
  ErrorContextCallback context{error_context_stack, point_into_text, const_cast<char*>(text)};
  error_context_stack = &context;
  const List* statements = raw_parser(text, mode);
  error_context_stack = context.previous;
  return statements;
}

Node* parse_expression(const char* text) {
  // Text that parses alone cannot close our parenthesis, and text that parses inside parentheses
  // has no FROM clause. So what passes both is one expression.
  parse_text(text, RAW_PARSE_PLPGSQL_EXPR);
  const List* parsed = parse_text(psprintf("SELECT (%s\n)", text), RAW_PARSE_DEFAULT);
  const auto* query = castNode(SelectStmt, linitial_node(RawStmt, parsed)->stmt);
  return linitial_node(ResTarget, query->targetList)->val;
}

Aggref* make_fingerprint_call(ParseState* parser, List* arguments, int location) {
  auto* call = makeNode(Aggref);
  call->aggfnoid = own_objects().range_fingerprint;
  call->aggtype = get_func_rettype(call->aggfnoid);
  call->aggkind = AGGKIND_NORMAL;
  call->aggsplit = AGGSPLIT_SIMPLE;
  call->aggno = call->aggtransno = -1;
  call->location = location;
  transformAggregateCall(parser, call, arguments, NIL, false);
  return call;
}

TableQuery::TableQuery(Oid table, Oid reader)
    : table_(table), parser_(make_parsestate(nullptr)), query_(makeNode(Query)) {
  Relation relation = table_open(table, NoLock);
  ParseNamespaceItem* item =
      addRangeTableEntryForRelation(parser_, relation, AccessShareLock, nullptr, true, true);
  addNSItemToQuery(parser_, item, true, true, true);
  check_access_as(item, reader);
  table_close(relation, NoLock);
  query_->commandType = CMD_SELECT;
  query_->canSetTag = true;
}

Node* TableQuery::column(AttrNumber number) const {
  Oid type = InvalidOid;
  int32 modifier = -1;
  Oid collation = InvalidOid;
  get_atttypetypmodcoll(table_, number, &type, &modifier, &collation);
  Var* value = makeVar(kTableEntry, number, type, modifier, collation, 0);
  // Where no column is marked as read, the executor is content with a privilege on any one.
  markVarForSelectPriv(parser_, value);
  return as_node(value);
}

Node* TableQuery::fingerprint_of_rows() {
  Var* row =
      makeWholeRowVar(linitial_node(RangeTblEntry, parser_->p_rtable), kTableEntry, 0, false);
  markVarForSelectPriv(parser_, row);
  parser_->p_expr_kind = EXPR_KIND_SELECT_TARGET;
  return as_node(make_fingerprint_call(parser_, lappend(NIL, row)));
}

void TableQuery::select(Node* value) {
  const int number = list_length(query_->targetList) + 1;
  query_->targetList = lappend(query_->targetList,
                               makeTargetEntry(as_expression(value), number, pstrdup(""), false));
}

SortGroupClause* TableQuery::select_for_ordering(Node* value) {
  select(value);
  auto* clause = makeNode(SortGroupClause);
  clause->tleSortGroupRef =
      assignSortGroupRef(llast_node(TargetEntry, query_->targetList), query_->targetList);
  get_sort_group_operators(exprType(value), false, true, false, &clause->sortop, &clause->eqop,
                           nullptr, &clause->hashable);
  return clause;
}

void TableQuery::select_and_sort_by(Node* value) {
  query_->sortClause = lappend(query_->sortClause, select_for_ordering(value));
}

void TableQuery::select_and_group_by(Node* value) {
  query_->groupClause = lappend(query_->groupClause, select_for_ordering(value));
}

void TableQuery::where(const char* condition) {
  conditions_ = lappend(conditions_, transformWhereClause(parser_, parse_expression(condition),
                                                          EXPR_KIND_WHERE, "WHERE"));
}

void TableQuery::having_several_rows() {
  query_->havingQual = transformWhereClause(
      parser_, parse_expression("pg_catalog.count(*) OPERATOR(pg_catalog.>) 1"), EXPR_KIND_HAVING,
      "HAVING");
}

// A primary key always has each column's own collation and its type's default operator class, so
// the type's operators order values as the index does.
Node* TableQuery::compare(AttrNumber number, int strategy, Datum bound) const {
  Node* value = column(number);
  const Oid collation = exprCollation(value);
  const Oid type = getBaseType(exprType(value));
  const TypeCacheEntry* entry = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY);
  const Oid operand = entry->btree_opintype;
  const auto as_operand = [&](Node* side) {
    return as_expression(coerce_type(parser_, side, exprType(side), operand, -1, COERCION_IMPLICIT,
                                     COERCE_IMPLICIT_CAST, -1));
  };
  Const* limit = makeConst(type, -1, collation, entry->typlen, bound, false, entry->typbyval);
  Node* test = as_node(
      make_opclause(get_opfamily_member(entry->btree_opf, operand, operand, strategy), BOOLOID,
                    false, as_operand(value), as_operand(as_node(limit)), InvalidOid, collation));
  set_opfuncid(castNode(OpExpr, test));
  return test;
}

// As a >= x AND (a > x OR b >= y), which prunes partitions where a row comparison would not.
void TableQuery::add_bound(KeyPrefix bound, int strict, int weak, int last) {
  if (bound.empty()) return;
  const auto key = key_column_numbers(primary_key_index(table_));
  size_t i = bound.size() - 1;
  Node* condition = compare(key[i], last, bound[i]);
  while (i-- > 0) {
    condition = join(AND_EXPR, compare(key[i], weak, bound[i]),
                     join(OR_EXPR, compare(key[i], strict, bound[i]), condition));
  }
  conditions_ = lappend(conditions_, condition);
}

void TableQuery::where_key_in(const KeyRange& range) {
  add_bound(range.lower, BTGreaterStrategyNumber, BTGreaterEqualStrategyNumber,
            BTGreaterEqualStrategyNumber);
  add_bound(range.upper, BTLessStrategyNumber, BTLessEqualStrategyNumber, BTLessStrategyNumber);
}

void TableQuery::run(Workers workers, Callback<void(TupleTableSlot*)> visit) {
  take_range_table(query_, parser_);
  query_->jointree = makeFromExpr(
      parser_->p_joinlist, conditions_ == NIL ? nullptr : as_node(make_ands_explicit(conditions_)));
  query_->hasSubLinks = parser_->p_hasSubLinks;
  query_->hasAggs = parser_->p_hasAggs;
  assign_query_collations(parser_, query_);
  if (query_->hasAggs) parseCheckAggregates(parser_, query_);

  PlannedStmt* plan =
      pg_plan_query(linitial_node(Query, QueryRewrite(query_)), kQueryText,
                    workers == Workers::kAllowed ? CURSOR_OPT_PARALLEL_OK : 0, nullptr);
  RowReceiver rows{
      {RowReceiver::receive, RowReceiver::start, RowReceiver::end, RowReceiver::end, DestNone},
      visit};
  QueryDesc* execution = CreateQueryDesc(plan, kQueryText, GetActiveSnapshot(), InvalidSnapshot,
                                         &rows.receiver, nullptr, nullptr, 0);
  ExecutorStart(execution, 0);
  run_to_end(execution);
  ExecutorFinish(execution);
  ExecutorEnd(execution);
  FreeQueryDesc(execution);
}

}  // namespace hellpk::pg

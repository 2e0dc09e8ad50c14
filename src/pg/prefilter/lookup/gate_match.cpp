#include "pg/prefilter/lookup/gate_match.h"

#include "pg/base/compat.h"
#include "pg/base/list.h"
#include "pg/prefilter/index/access_method.h"
#include "pg/prefilter/index/settings.h"

extern "C" {
#include <access/table.h>
#include <optimizer/clauses.h>
#include <optimizer/optimizer.h>
#include <optimizer/paths.h>
#include <optimizer/restrictinfo.h>
}

namespace hellpk::pg::prefilter {
namespace {

constexpr char kNoKey[] =
    "no condition compares each of its columns, by = or IN, with a value known before the scan";

// The gate computes the key ahead of the scan, which then computes it again.
bool is_repeatable(PlannerInfo* root, Node* value, const RelOptInfo* table) {
  return !bms_is_member(static_cast<int>(table->relid), pull_varnos(root, value)) &&
         !contain_volatile_functions(value) && !contain_subplans(value);
}

List* index_clauses_of(const Path* scan) {
  if (IsA(scan, BitmapHeapPath)) scan = reinterpret_cast<const BitmapHeapPath*>(scan)->bitmapqual;
  return IsA(scan, IndexPath) ? reinterpret_cast<const IndexPath*>(scan)->indexclauses : NIL;
}

// An index scan computes its keys before it reads a row. A filter might never compute them.
bool can_compute_first(const Equality& part, const Path* scan) {
  return is_redundant_with_indexclauses(castNode(RestrictInfo, part.condition),
                                        index_clauses_of(scan)) ||
         !may_raise_error(reinterpret_cast<Node*>(part.value));
}

// The plan will list its index qualifications in the order of the path's clauses.
int position_in_index_quals(const Path* scan, const Node* condition) {
  int position = 0;
  for (IndexClause* clause : Each<IndexClause*>(index_clauses_of(scan))) {
    if (linitial(clause->indexquals) == condition) return position;
    position += list_length(clause->indexquals);
  }
  return -1;
}

// The filter knows only the heap's rows, and another extension's scan may return others. A sample
// or TID scan can raise an error of its own before it reads any.
bool is_plain_heap_scan(const Path* scan) {
  return scan->pathtype == T_SeqScan || scan->pathtype == T_IndexScan ||
         scan->pathtype == T_IndexOnlyScan || scan->pathtype == T_BitmapHeapScan;
}

KeyColumns columns_of(const IndexOptInfo* prefilter) {
  KeyColumns columns{prefilter->ncolumns, {}, {}, {}};
  for (int at = 0; at < columns.count; ++at) {
    columns.numbers[at] = static_cast<AttrNumber>(prefilter->indexkeys[at]);
    columns.families[at] = prefilter->opfamily[at];
    columns.types[at] = prefilter->opcintype[at];
  }
  return columns;
}

// Returns why the prefilter cannot gate the scan, or else null, and fills in `match`.
const char* try_match(PlannerInfo* root, const Path* scan, IndexOptInfo* prefilter,
                      const Match* like, Match& match) {
  // Workers share a parallel scan's rows, and must agree on whether it runs.
  if (scan->parallel_aware || !is_plain_heap_scan(scan))
    return "it does not support this kind of scan";
  if (prefilter->indpred != NIL && !prefilter->predOK) {
    return "the query's conditions do not imply its WHERE clause";
  }
  RelOptInfo* table = scan->parent;
  const KeyColumns columns = columns_of(prefilter);
  if (like != nullptr && like->key.count != columns.count) return kNoKey;
  const auto accept = [&](int position, const Equality& part) {
    return (like == nullptr || part.has_same_value(like->key.parts[position])) &&
           restriction_is_securely_promotable(castNode(RestrictInfo, part.condition), table) &&
           is_repeatable(root, reinterpret_cast<Node*>(part.value), table) &&
           can_compute_first(part, scan);
  };
  List* conditions = scan->param_info == nullptr
                         ? table->baserestrictinfo
                         : list_concat_copy(scan->param_info->ppi_clauses, table->baserestrictinfo);
  const std::optional<Key> key = find_key(columns, table->relid, conditions, accept);
  if (!key) return kNoKey;

  List* policies = policy_conditions(root, table->relid);
  List* indexes = NIL;
  for (IndexOptInfo* index : Each<IndexOptInfo*>(policies == NIL ? NIL : table->indexlist)) {
    indexes = lappend_oid(indexes, index->indexoid);
  }
  const int array_qual =
      key->has_array() ? position_in_index_quals(scan, key->parts[key->array_position].condition)
                       : -1;
  match = {prefilter, *key, array_qual};
  return why_hidden_rows_forbid(root, table->relid, policies, columns, *key, indexes);
}

// Null if the prefilter gates a scan that needs no join.
const char* why_ungated(PlannerInfo* root, const RelOptInfo* table, Oid index) {
  if (!enabled) return why_bypassed();
  for (IndexOptInfo* prefilter : Each<IndexOptInfo*>(table->indexlist)) {
    if (prefilter->indexoid != index) continue;
    const char* reason = kNoKey;
    for (Path* scan : Each<Path*>(table->pathlist)) {
      Match match{};
      const char* own = try_match(root, scan, prefilter, nullptr, match);
      if (own == nullptr && scan->param_info == nullptr) return nullptr;
      if (own == nullptr) own = "its key comes from a join, unless that is a nested loop";
      if (reason == kNoKey) reason = own;
    }
    return reason;
  }
  return "the index is invalid";
}

bool belongs_to(const PlannerInfo* root, Index member, Index table) {
  while (member != table) {
    const AppendRelInfo* link = root->append_rel_array ? root->append_rel_array[member] : nullptr;
    if (link == nullptr) return false;
    member = link->parent_relid;
  }
  return true;
}

}  // namespace

std::optional<Match> find_match(PlannerInfo* root, Path* scan, const Match* like) {
  std::optional<Match> array_match;
  // The list leaves out indexes that are invalid, or too new for this transaction (indcheckxmin).
  for (IndexOptInfo* index : Each<IndexOptInfo*>(scan->parent->indexlist)) {
    if (!is_prefilter(index) || index->hypothetical) continue;
    Match match{};
    if (try_match(root, scan, index, like, match) != nullptr) continue;
    if (!match.key.has_array()) return match;
    if (!array_match) array_match = match;
  }
  return array_match;
}

// Partitions mostly share their reasons, so a later one speaks only if it has a new one.
void report_ungated(PlannerInfo* root, const RelOptInfo* table) {
  List* given = NIL;
  for (int number = 1; number < root->simple_rel_array_size; ++number) {
    RelOptInfo* member = root->simple_rel_array[number];
    const RangeTblEntry* entry = root->simple_rte_array[number];
    if (member == nullptr || entry->rtekind != RTE_RELATION || entry->inh || IS_DUMMY_REL(member) ||
        !belongs_to(root, number, table->relid)) {
      continue;
    }
    Relation relation = table_open(entry->relid, NoLock);
    List* reasons = NIL;
    for (const Oid index : Each<Oid>(RelationGetIndexList(relation))) {
      const auto found = IndexEntry::read(index);
      if (!found || !found->is_prefilter()) continue;
      char* reason = const_cast<char*>(why_ungated(root, member, index));
      if (!list_member_ptr(given, reason)) report_unused(index, reason);
      reasons = lappend(reasons, reason);
    }
    given = list_concat_unique_ptr(given, reasons);
    table_close(relation, NoLock);
  }
}

}  // namespace hellpk::pg::prefilter

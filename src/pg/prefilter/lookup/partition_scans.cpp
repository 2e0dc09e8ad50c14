#include "pg/prefilter/lookup/partition_scans.h"

#include <algorithm>

#include "pg/base/allocate.h"
#include "pg/base/compat.h"
#include "pg/base/list.h"
#include "pg/prefilter/index/partitions.h"
#include "pg/prefilter/index/settings.h"
#include "pg/prefilter/lookup/lookup_key.h"
#include "pg/prefilter/lookup/parent_plan.h"

extern "C" {
#include <access/table.h>
#include <access/xlog.h>
#include <catalog/partition.h>
#include <miscadmin.h>
#include <parser/parsetree.h>
#include <rewrite/rewriteManip.h>
#include <utils/datum.h>
#include <utils/lsyscache.h>
}

namespace hellpk::pg::prefilter {
namespace {

List* private_field(const CustomScan* lookup, LookupField field) {
  return static_cast<List*>(list_nth(lookup->custom_private, field));
}

// `condition` is one of a lookup's custom_exprs.
List*& operands_of(Node* condition) {
  return IsA(condition, OpExpr) ? castNode(OpExpr, condition)->args
                                : castNode(ScalarArrayOpExpr, condition)->args;
}

// The same condition as a B-tree takes it, or null if this one lacks the operator. `elements`, if
// any, replace its array.
Node* index_condition(Node* condition, Relation btree, int position, Const* elements) {
  Node* own = nullptr;
  Oid op = InvalidOid;
  const auto copy = [&](auto* original) {
    auto* made = copy_of(original);
    made->inputcollid = btree->rd_indcollation[position];
    op = made->opno;
    own = reinterpret_cast<Node*>(made);
  };
  if (IsA(condition, OpExpr)) {
    copy(castNode(OpExpr, condition));
    elements = nullptr;
  } else {
    copy(castNode(ScalarArrayOpExpr, condition));
  }
  if (!op_in_opfamily(op, btree->rd_opfamily[position])) return nullptr;
  List*& operands = operands_of(own);
  Var* column = makeVar(INDEX_VAR, static_cast<AttrNumber>(position + 1),
                        btree->rd_opcintype[position], -1, btree->rd_indcollation[position], 0);
  operands = list_make2(column, elements != nullptr ? elements : lsecond(operands));
  return own;
}

class Scanner {
 public:
  Scanner(const QueryDesc* query, const CustomScan* lookup)
      : query_(query),
        lookup_(lookup),
        lock_(rt_fetch(lookup->scan.scanrelid, query->plannedstmt->rtable)->rellockmode),
        index_(read_index()) {
    // Privileges and policies were checked for the table that the plan names.
    if (rt_fetch(lookup->scan.scanrelid, query->plannedstmt->rtable)->relid != index_.table)
      elog(ERROR, "a prefilter lookup was planned for another table");
  }

  PartitionScans run(const char* reason_not_to_probe) {
    LeafSearch search;
    search.lock = lock_;
    search.conditions = lookup_->scan.plan.qual;
    search.table_number = lookup_->scan.scanrelid;
    search.starting = true;
    search.parameters = query_->params;
    List* leaves = search.run(index_.table);

    if (reason_not_to_probe == nullptr && !may_read_key()) {
      reason_not_to_probe = "the role may not read all of its columns";
    }
    const bool probing = reason_not_to_probe == nullptr && leaves != NIL;
    report_unused(index_.oid, reason_not_to_probe);
    if (probing) evaluate_key();
    const uint64_t horizon = probing ? horizon_of(query_->snapshot) : 0;
    const bool on_standby = RecoveryInProgress();
    for (const Oid leaf : Each<Oid>(leaves)) {
      CHECK_FOR_INTERRUPTS();
      const Partition partition = Partition::of(leaf, index_);
      // It is gone, or was attached since the plan was checked. No plan would have known of it.
      if (partition.kind != RELKIND_RELATION) continue;
      if (on_standby && !partition.permanent) {
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot access temporary or unlogged relations during recovery"));
      }
      bool passed = true;
      Const* elements = nullptr;
      with_reader(probing ? partition.filter : InvalidOid, horizon,
                  [&](Reader* reader) { passed = ask(reader, elements); });
      if (passed) add_scan(partition, elements);
    }
    return result_;
  }

 private:
  GlobalIndex read_index() const {
    // To drop it takes a lock on the table that conflicts with ours, and retires the plan.
    const Oid oid = linitial_oid(private_field(lookup_, kLookupIndex));
    const auto entry = IndexEntry::read(oid);
    if (!entry) elog(ERROR, "could not open relation with OID %u", oid);
    return GlobalIndex::of(*entry);
  }

  // The server has yet to check privileges, and an index's statistics would outlast its error.
  bool may_read_key() const {
    const Oid role = role_that_reads(query_->plannedstmt, lookup_->scan.scanrelid);
    return pg_class_aclcheck(index_.table, role, ACL_SELECT) == ACLCHECK_OK ||
           std::ranges::all_of(index_.key.span(), [&](AttrNumber column) {
             return pg_attribute_aclcheck(index_.table, column, role, ACL_SELECT) == ACLCHECK_OK;
           });
  }

  void evaluate_key() {
    List* values = NIL;
    for (Node* condition : Each<Node*>(lookup_->custom_exprs)) {
      values = lappend(values, lsecond(operands_of(condition)));
      if (!IsA(condition, OpExpr)) array_type_ = exprType(static_cast<Node*>(llast(values)));
    }
    ExprContext* context = CreateStandaloneExprContext();
    context->ecxt_param_list_info = query_->params;
    key_.init(context, nullptr, values, private_field(lookup_, kLookupKey));
    key_.evaluate();
  }

  // Sets `elements` if the filter passes only a part of the array.
  bool ask(Reader* reader, Const*& elements) {
    if (reader == nullptr) {
      ++result_.counts.not_probed;
      return true;
    }
    ParamExecData array{};
    const int passed = OidIsValid(array_type_)
                           ? key_.select_elements(reader, array)
                           : key_.count() > 0 && reader->may_contain(key_.hashes()[0]);
    result_.counts.probes += key_.count();
    result_.counts.skipped += key_.count() - passed;
    if (passed > 0 && passed < key_.count()) {
      elements = makeConst(array_type_, -1, InvalidOid, -1, datumCopy(array.value, false, -1),
                           false, false);
    }
    return passed > 0;
  }

  // A recheck after a concurrent update uses the conditions as written: the row may by then have
  // a key that the filter refused.
  Scan* index_scan(const Partition& partition, List* key_conditions, Const* elements) const {
    Relation btree = open_btree(partition.oid, index_, lock_, true);
    if (btree == nullptr) return nullptr;
    IndexScan* scan = makeNode(IndexScan);
    scan->indexid = RelationGetRelid(btree);
    scan->indexorderdir = ForwardScanDirection;
    bool served = true;
    for (int at = 0; at < partition.key.count; ++at) {
      const int position = partition.key.position_of(btree->rd_index->indkey.values[at]);
      auto* condition = static_cast<Node*>(list_nth(key_conditions, position));
      scan->indexqualorig = lappend(scan->indexqualorig, condition);
      scan->indexqual = lappend(scan->indexqual, index_condition(condition, btree, at, elements));
      served &= llast(scan->indexqual) != nullptr;
    }
    index_close(btree, NoLock);
    return served ? &scan->scan : nullptr;
  }

  List* without_key_conditions(List* quals) const {
    List* others = NIL;
    for (int at = 0; at < list_length(quals); ++at) {
      if (list_member_int(private_field(lookup_, kLookupKeyQuals), at)) continue;
      others = lappend(others, list_nth(quals, at));
    }
    return others;
  }

  void add_scan(const Partition& partition, Const* elements) {
    Relation table = try_table_open(partition.oid, lock_);
    if (table == nullptr) return;
    auto* to = make<Translation>(lookup_->scan.scanrelid, 0U, index_.table, partition.oid);
    to->number = add_partition_entry(query_->plannedstmt, to->parent_number, table,
                                     [&](int column) { return to->column(column); });
    const Plan& parent = lookup_->scan.plan;
    List* own = to->expressions(list_make3(parent.targetlist, parent.qual, lookup_->custom_exprs));
    auto* quals = static_cast<List*>(lsecond(own));
    Scan* scan = index_scan(partition, static_cast<List*>(lthird(own)), elements);
    if (scan != nullptr) {
      quals = without_key_conditions(quals);
    } else {
      scan = &makeNode(SeqScan)->scan;
    }
    const NodeTag tag = nodeTag(scan);
    scan->plan = parent;
    NodeSetTag(scan, tag);
    scan->plan.initPlan = NIL;
    scan->plan.targetlist = static_cast<List*>(linitial(own));
    scan->plan.qual = quals;
    scan->scanrelid = to->number;
    table_close(table, NoLock);
    result_.scans = lappend(result_.scans, scan);
    result_.translations = lappend(result_.translations, to);
  }

  const QueryDesc* query_;
  const CustomScan* lookup_;
  LOCKMODE lock_;
  GlobalIndex index_;
  LookupKey key_{};
  Oid array_type_ = InvalidOid;
  PartitionScans result_{};
};

}  // namespace

List* Translation::expressions(List* parents) const {
  Relation from = table_open(parent, NoLock);
  Relation to = table_open(partition, NoLock);
  List* own = map_partition_varattnos(parents, static_cast<int>(parent_number), to, from);
  ChangeVarNodes(reinterpret_cast<Node*>(own), static_cast<int>(parent_number),
                 static_cast<int>(number), 0);
  table_close(to, NoLock);
  table_close(from, NoLock);
  return own;
}

AttrNumber Translation::column(int parents) const {
  return get_attnum(partition, get_attname(parent, static_cast<AttrNumber>(parents), false));
}

PartitionScans scan_passing_partitions(const QueryDesc* query, const CustomScan* lookup,
                                       const char* reason_not_to_probe) {
  return Scanner(query, lookup).run(reason_not_to_probe);
}

}  // namespace hellpk::pg::prefilter

#include "pg/prefilter/index/partitions.h"

#include <algorithm>

#include "pg/base/allocate.h"
#include "pg/base/catalog.h"
#include "pg/base/compat.h"
#include "pg/base/list.h"
#include "pg/base/relation_cache.h"
#include "pg/module.h"

extern "C" {
#include <access/relation.h>
#include <catalog/partition.h>
#include <miscadmin.h>
#include <optimizer/optimizer.h>
#include <partitioning/partdesc.h>
#include <rewrite/rewriteManip.h>
#include <utils/lsyscache.h>
#include <utils/partcache.h>
}

namespace hellpk::pg::prefilter {
namespace {

// What a leaf has for each of the last few global indexes that asked.
struct KnownPartition {
  static constexpr size_t kSlots = 4;
  std::array<Oid, kSlots> indexes;
  std::array<Partition, kSlots> partitions;
};

Partition read_partition(Oid leaf, const GlobalIndex& index) {
  Partition partition{};
  partition.oid = leaf;
  HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(leaf));
  if (row == nullptr) return partition;
  partition.kind = fields_of<Form_pg_class>(row)->relkind;
  partition.permanent = fields_of<Form_pg_class>(row)->relpersistence == RELPERSISTENCE_PERMANENT;
  ReleaseSysCache(row);

  KeyColumns& key = partition.key = index.key;
  for (int at = 0; at < key.count; ++at) {
    key.numbers[at] = get_attnum(leaf, get_attname(index.table, index.key.numbers[at], false));
  }
  int btree_columns = INT_MAX;
  scan_catalog(IndexRelationId, IndexIndrelidIndexId, Anum_pg_index_indrelid, leaf,
               [&](HeapTuple found) {
                 const auto entry = IndexEntry::read(fields_of<Form_pg_index>(found)->indexrelid);
                 if (!entry || !entry->valid) return;
                 if (entry->is_prefilter()) {
                   if (!entry->partial && std::ranges::equal(entry->key().span(), key.span())) {
                     partition.filter = entry->oid;
                   }
                 } else if (entry->is_btree_for(key)) {
                   partition.unique |= entry->unique && entry->key_count == key.count;
                   if (entry->key_count < btree_columns) partition.btree = entry->oid;
                   btree_columns = std::min(btree_columns, entry->key_count);
                 } else {
                   partition.has_other_index = true;
                 }
               });
  return partition;
}

// An index that was built over broken HOT chains lacks rows that older snapshots see.
bool is_too_new(Relation index) {
  return index->rd_index->indcheckxmin &&
         !TransactionIdPrecedes(HeapTupleHeaderGetXmin(index->rd_indextuple->t_data),
                                TransactionXmin);
}

Node* fold_known_values(Node* condition, ParamListInfo parameters) {
  PlannerInfo* root = makeNode(PlannerInfo);
  root->parse = makeNode(Query);
  root->glob = makeNode(PlannerGlobal);
  root->glob->boundParams = parameters;
  return estimate_expression_value(root, condition);
}

// As much of a planner's relation as pruning reads.
RelOptInfo* describe_partitioning(Relation table, Index number, PartitionDesc partitions) {
  PartitionKey key = RelationGetPartitionKey(table);
  RelOptInfo* described = makeNode(RelOptInfo);
  described->relid = number;
  described->nparts = partitions->nparts;
  described->boundinfo = partitions->boundinfo;
  PartitionScheme scheme = described->part_scheme = make<PartitionSchemeData>();
  scheme->strategy = key->strategy;
  scheme->partnatts = key->partnatts;
  scheme->partopfamily = key->partopfamily;
  scheme->partopcintype = key->partopcintype;
  scheme->partcollation = key->partcollation;
  scheme->parttyplen = key->parttyplen;
  scheme->parttypbyval = key->parttypbyval;
  scheme->partsupfunc = key->partsupfunc;
  described->partexprs = make_array<List*>(key->partnatts).data();
  for (int at = 0, expressions = 0; at < key->partnatts; ++at) {
    void* column = key->partattrs[at] == InvalidAttrNumber
                       ? copyObjectImpl(list_nth(key->partexprs, expressions++))
                       : makeVar(1, key->partattrs[at], key->parttypid[at], key->parttypmod[at],
                                 key->parttypcoll[at], 0);
    ChangeVarNodes(static_cast<Node*>(column), 1, static_cast<int>(number), 0);
    described->partexprs[at] = list_make1(column);
  }
  return described;
}

}  // namespace

void install_partition_cache() { RelationCache<KnownPartition>::install(); }

Partition Partition::of(Oid leaf, const GlobalIndex& index) {
  using Cache = RelationCache<KnownPartition>;
  const auto read = [&] { return KnownPartition{{index.oid}, {read_partition(leaf, index)}}; };
  const KnownPartition& known = Cache::get(leaf, read);
  for (size_t at = 0; at < KnownPartition::kSlots; ++at) {
    if (known.indexes[at] == index.oid) return known.partitions[at];
  }
  // Only get() knows whether a read may be kept, so all the slots go through it again.
  KnownPartition more = known;
  Cache::forget(leaf);
  std::shift_right(more.indexes.begin(), more.indexes.end(), 1);
  std::shift_right(more.partitions.begin(), more.partitions.end(), 1);
  more.indexes[0] = index.oid;
  return Cache::get(leaf,
                    [&] {
                      more.partitions[0] = read_partition(leaf, index);
                      return more;
                    })
      .partitions[0];
}

// REINDEX CONCURRENTLY may swap the index at any moment. One that was valid after its table was
// locked stays whole for as long as that lock is held.
Relation open_btree(Oid leaf, const GlobalIndex& index, LOCKMODE lock, bool for_old_snapshots) {
  for (;;) {
    const Oid oid = Partition::of(leaf, index).btree;
    if (!OidIsValid(oid)) return nullptr;
    Relation btree = try_relation_open(oid, lock);
    const bool valid = btree != nullptr && btree->rd_index->indisvalid;
    if (valid && !(for_old_snapshots && is_too_new(btree))) return btree;
    if (btree != nullptr) relation_close(btree, lock);
    if (valid) return nullptr;
    CHECK_FOR_INTERRUPTS();
    AcceptInvalidationMessages();
    RelationCache<KnownPartition>::forget(leaf);
  }
}

bool depends_on_plan(Node* expression, void* context) {
  if (expression == nullptr) return false;
  if (IsA(expression, Param)) return castNode(Param, expression)->paramkind != PARAM_EXTERN;
  return IsA(expression, SubPlan) || IsA(expression, AlternativeSubPlan) ||
         IsA(expression, SubLink) || walk_expression(expression, depends_on_plan, context);
}

List* LeafSearch::run(Oid table) {
  Relation root = table_open(table, lock);
  visit(root, enable_partition_pruning ? conditions : NIL);
  table_close(root, NoLock);
  return leaves;
}

Bitmapset* LeafSearch::surviving_partitions(Relation table, PartitionDesc partitions,
                                            List* own_conditions) {
  List* on_key = NIL;
  for (Node* condition : Each<Node*>(own_conditions)) {
    Bitmapset* columns = nullptr;
    pull_varattnos(condition, table_number, &columns);
    if (!has_partition_attrs(table, columns, nullptr)) continue;
    if (depends_on_plan(condition)) {
      could_prune_later = true;
    } else {
      on_key = lappend(on_key, starting ? fold_known_values(condition, parameters) : condition);
    }
  }
  if (on_key == NIL) return bms_add_range(nullptr, 0, partitions->nparts - 1);
  RelOptInfo* described = describe_partitioning(table, table_number, partitions);
  described->baserestrictinfo = on_key;
  return prune_append_rel_partitions(described);
}

void LeafSearch::visit(Relation table, List* own_conditions) {
  check_stack_depth();
  // The relation cache keeps a descriptor that it has replaced for as long as the table is open.
  PartitionDesc partitions = RelationGetPartitionDesc(table, !with_detaching);
  const Bitmapset* survivors = surviving_partitions(table, partitions, own_conditions);
  for (int at = -1; (at = bms_next_member(survivors, at)) >= 0;) {
    const Oid oid = partitions->oids[at];
    if (partitions->is_leaf[at]) {
      leaves = lappend_oid(leaves, oid);
    } else if (Relation inner = try_table_open(oid, lock)) {
      inner_tables = lappend_oid(inner_tables, oid);
      visit(inner,
            map_partition_varattnos(own_conditions, static_cast<int>(table_number), inner, table));
      table_close(inner, NoLock);
    }
  }
}

}  // namespace hellpk::pg::prefilter

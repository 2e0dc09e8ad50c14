#include <xxhash.h>

// The library headers must come first.
#include "pg/base/list.h"
#include "pg/reconcile/sha256.h"
#include "pg/reconcile/table_rows.h"
#include "pg/reconcile/tree_items.h"
#include "pg/table/table_query.h"

extern "C" {
#include <access/relation.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
#include <utils/snapmgr.h>
#include <utils/typcache.h>
}

namespace hellpk::pg::reconcile {
namespace {

int position_of(const List* names, const char* name) {
  for (int i = 0; i < list_length(names); ++i) {
    if (strcmp(name_at(names, i), name) == 0) return i;
  }
  return -1;
}

bool is_primary_key(Oid table, const List* names) {
  const List* const primary_key = primary_key_columns(table);
  for (int i = 0; i < list_length(primary_key); ++i) {
    if (position_of(names, name_at(primary_key, i)) != i) return false;
  }
  return list_length(names) == list_length(primary_key);
}

int count_columns(Oid table) {
  Relation relation = relation_open(table, NoLock);
  int count = 0;
  for (int i = 0; i < RelationGetNumberOfAttributes(relation); ++i) {
    count += TupleDescAttr(RelationGetDescr(relation), i)->attisdropped ? 0 : 1;
  }
  relation_close(relation, NoLock);
  return count;
}

// Appends copies of those of `names` that the list lacks.
List* add_columns(List* list, Oid table, const List* names) {
  for (char* name : Each<char*>(names)) {
    column_number(table, name);  // which must exist
    if (position_of(list, name) < 0) list = lappend(list, pstrdup(name));
  }
  return list;
}

// The key is always hashed with the rest, or values swapped between two keys would go unseen.
TableScan resolve(TableScan scan) {
  const List* const key = scan.key != NIL ? scan.key : primary_key_columns(scan.table);
  if (key == NIL) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("table \"%s\" has no primary key", get_rel_name(scan.table)),
            errhint("Give as the key some columns that identify a row."));
  }
  scan.key = add_columns(NIL, scan.table, key);
  if (scan.columns != NIL) {
    scan.columns = add_columns(list_copy(scan.key), scan.table, scan.columns);
    if (list_length(scan.columns) == count_columns(scan.table)) scan.columns = NIL;
  }
  if (scan.filter != nullptr) scan.filter = pstrdup(scan.filter);
  return scan;
}

[[noreturn]] void refuse_repeated_key(Oid table, const char* key) {
  ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
          errmsg("key %s is repeated in table \"%s\"", key, get_rel_name(table)),
          errhint("Give as the key some columns that identify a row."));
}

}  // namespace

TableRows::TableRows(ServerWorkspace& workspace, const TableScan& scan,
                     const NativeOptions& options)
    : workspace_(workspace),
      scan_(in_context(workspace.context(), [&] { return resolve(scan); })),
      options_(options),
      keys_(workspace, scan_.table, scan_.key) {}

uint32_t TableRows::schema() const {
  const int columns =
      scan_.columns != NIL ? list_length(scan_.columns) : count_columns(scan_.table);
  const std::string_view key = keys_.signature();
  return static_cast<uint32_t>(XXH3_64bits_withSeed(key.data(), key.size(), columns));
}

ItemStore& TableRows::open(bool may_use_tree, const std::optional<KeyRange>& range) {
  if (may_use_tree && !options_.sha256 && scan_.columns == NIL &&
      (scan_.filter == nullptr || range) && is_primary_key(scan_.table, scan_.key) &&
      keys_.may_decode()) {
    tree_ = in_context(workspace_.context(),
                       [&] { return tree::Reader::open(scan_.table, scan_.snapshot); });
  }
  if (tree_ == nullptr) return scan();
  return workspace_.make<TreeItems>(workspace_, *tree_, *this, range.value_or(KeyRange{}));
}

ItemStore& TableRows::scan() {
  auto& store = workspace_.make<SortedStore>(workspace_, options_.digest_size());
  pg_cryptohash_ctx* const sha256 = options_.sha256 ? pg_cryptohash_create(PG_SHA256) : nullptr;
  if (tree_ != nullptr) std::exchange(tree_, nullptr)->close();

  scan_table(scan_, [&](const ScannedRow& row) {
    if (std::count(row.key_is_null, row.key_is_null + keys_.size(), true) > 0) {
      ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
              errmsg("key %s in table \"%s\" holds a null",
                     keys_.describe(row.key, row.key_is_null), get_rel_name(scan_.table)),
              errhint("Give as the key some columns that identify a row."));
    }
    const DigestBytes digest = sha256 != nullptr
                                   ? sha256_with(sha256, as_chars(row.encoded))
                                   : fingerprint::hash_row(row.encoded).to_little_endian();
    store.add({keys_.encode(row.key), low_bytes(digest, options_.digest_size())});
  });
  pg_cryptohash_free(sha256);

  if (const std::optional<std::string_view> repeated = store.finish()) {
    refuse_repeated_key(scan_.table, keys_.describe(*repeated));
  }
  if (!keys_.is_exact() && !is_primary_key(scan_.table, scan_.key)) refuse_equal_keys();
  close();
  return store;
}

// Finds keys that are spelled differently but are equal all the same, such as 1.0 and 1.00.
void TableRows::refuse_equal_keys() {
  TableQuery query(scan_.table);
  for (char* name : Each<char*>(scan_.key)) {
    const AttrNumber number = column_number(scan_.table, name);
    const Oid type = get_atttype(scan_.table, number);
    if (!OidIsValid(lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr)) return;
    query.select_and_group_by(query.column(number));
  }
  if (scan_.filter != nullptr) query.where(scan_.filter);
  query.having_several_rows();
  PushActiveSnapshot(scan_.snapshot);
  query.run(TableQuery::Workers::kNone, [&](TupleTableSlot* row) {
    refuse_repeated_key(scan_.table, keys_.describe(row->tts_values, row->tts_isnull));
  });
  PopActiveSnapshot();
}

void TableRows::close() {
  if (tree_ != nullptr) std::exchange(tree_, nullptr)->close();
  UnregisterSnapshot(std::exchange(scan_.snapshot, nullptr));
}

}  // namespace hellpk::pg::reconcile

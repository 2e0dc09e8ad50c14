#include "pg/prefilter/index/catalog.h"

#include <algorithm>

#include "pg/base/catalog.h"

extern "C" {
#include <catalog/index.h>
#include <catalog/pg_am.h>
#include <commands/defrem.h>
#include <utils/lsyscache.h>
}

namespace hellpk::pg::prefilter {
namespace {

const Oid* oids_in(HeapTuple row, AttrNumber column) {
  bool is_null;
  return reinterpret_cast<oidvector*>(SysCacheGetAttr(INDEXRELID, row, column, &is_null))->values;
}

}  // namespace

void reject_non_prefilter(Oid relation) {
  const char* name = get_rel_name(relation);
  if (name == nullptr) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
            errmsg("index with OID %u does not exist", relation));
  }
  ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("\"%s\" is not a prefilter", name),
          errhint("Name an index that was created with USING prefilter."));
}

Oid table_of(Oid index) {
  const Oid table = IndexGetRelation(index, true);
  if (!OidIsValid(table)) reject_non_prefilter(index);
  return table;
}

int KeyColumns::position_of(AttrNumber column) const {
  const auto found = std::ranges::find(span(), column);
  return found == span().end() ? -1 : static_cast<int>(found - span().begin());
}

std::optional<IndexEntry> IndexEntry::read(Oid index) {
  HeapTuple relation = SearchSysCache1(RELOID, ObjectIdGetDatum(index));
  if (relation == nullptr) return std::nullopt;
  IndexEntry entry{};
  entry.oid = index;
  entry.method = fields_of<Form_pg_class>(relation)->relam;
  ReleaseSysCache(relation);

  HeapTuple row = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index));
  if (row == nullptr) return std::nullopt;
  const auto* fields = fields_of<Form_pg_index>(row);
  entry.table = fields->indrelid;
  entry.valid = fields->indisvalid;
  entry.partial = !heap_attisnull(row, Anum_pg_index_indpred, nullptr);
  entry.unique = fields->indisunique && fields->indimmediate;
  entry.key_count = fields->indnkeyatts;
  std::copy_n(fields->indkey.values, entry.key_count, entry.columns.begin());
  std::copy_n(oids_in(row, Anum_pg_index_indclass), entry.key_count, entry.classes.begin());
  std::copy_n(oids_in(row, Anum_pg_index_indcollation), entry.key_count, entry.collations.begin());
  ReleaseSysCache(row);
  return entry;
}

bool IndexEntry::is_prefilter() const {
  return method != BTREE_AM_OID && key_count <= kMaxColumns &&
         method == get_am_oid("prefilter", true);
}

KeyColumns IndexEntry::key() const {
  KeyColumns key{key_count, {}, {}, {}};
  for (int at = 0; at < key_count; ++at) {
    key.numbers[at] = columns[at];
    get_opclass_opfamily_and_input_type(classes[at], &key.families[at], &key.types[at]);
  }
  return key;
}

bool IndexEntry::is_btree_for(const KeyColumns& key) const {
  if (method != BTREE_AM_OID || !valid || partial || key_count < key.count) return false;
  unsigned covered = 0;
  for (int at = 0; at < key.count; ++at) {
    const int position = key.position_of(columns[at]);
    if (position < 0) return false;
    const Oid type = key.types[position];
    const Oid equality = get_opfamily_member(key.families[position], type, type, 1);
    const Oid family = get_opclass_family(classes[at]);
    if (get_op_opfamily_strategy(equality, family) != BTEqualStrategyNumber ||
        (OidIsValid(collations[at]) && !get_collation_isdeterministic(collations[at]))) {
      return false;
    }
    covered |= 1U << position;
  }
  return covered == (1U << key.count) - 1;
}

}  // namespace hellpk::pg::prefilter

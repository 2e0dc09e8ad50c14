// The row trigger that feeds a tree's change log.
#include "pg/common/module.h"
#include "pg/tree/change_log.h"
#include "pg/tree/definition.h"

extern "C" {
#include <commands/trigger.h>
#include <utils/hsearch.h>
#include <utils/inval.h>
#include <utils/rel.h>
}

namespace hellpk::pg::tree {
namespace {

// What the trigger needs for a relation that holds rows, kept across statements.
struct LoggedRelation {
  Oid relation;
  Oid trigger;  // InvalidOid once outdated
  Oid table;
  KeyLayout key;  // of no columns while there is no primary key
};

HTAB* logged_relations = nullptr;

void outdate_logged_relation(Datum, Oid relation) {
  if (logged_relations == nullptr) return;
  if (OidIsValid(relation)) {
    void* entry = hash_search(logged_relations, &relation, HASH_FIND, nullptr);
    if (entry != nullptr) static_cast<LoggedRelation*>(entry)->trigger = InvalidOid;
    return;
  }
  HASH_SEQ_STATUS entries;
  hash_seq_init(&entries, logged_relations);
  while (void* entry = hash_seq_search(&entries)) {
    static_cast<LoggedRelation*>(entry)->trigger = InvalidOid;
  }
}

const LoggedRelation& logged_relation(const TriggerData& call) {
  if (logged_relations == nullptr) {
    HASHCTL sizes{};
    sizes.keysize = sizeof(Oid);
    sizes.entrysize = sizeof(LoggedRelation);
    logged_relations = hash_create("hellpk logged relations", 16, &sizes, HASH_ELEM | HASH_BLOBS);
  }
  const Oid relation = RelationGetRelid(call.tg_relation);
  bool is_known = false;
  auto& entry = *static_cast<LoggedRelation*>(
      hash_search(logged_relations, &relation, HASH_ENTER, &is_known));
  if (!is_known || entry.trigger != call.tg_trigger->tgoid) {
    entry.trigger = InvalidOid;
    const Oid index = primary_key_index(call.tg_relation);
    entry.key = OidIsValid(index) ? KeyLayout::of(call.tg_relation, index) : KeyLayout{};
    entry.table = table_of_trigger(call.tg_trigger->tgoid);
    entry.trigger = call.tg_trigger->tgoid;
  }
  return entry;
}

void log_row_change(const TriggerData& call) {
  const LoggedRelation& relation = logged_relation(call);
  if (relation.key.count == 0) return;
  ByteBuffer keys;
  relation.key.put(call.tg_trigslot, keys);
  const size_t first_size = keys.size();
  log_key(relation.table, relation.key.signature, keys.bytes());
  if (!TRIGGER_FIRED_BY_UPDATE(call.tg_event)) return;

  relation.key.put(call.tg_newslot, keys);
  const Bytes new_key = keys.bytes().subspan(first_size);
  if (!same_bytes(keys.bytes().first(first_size), new_key)) {
    log_key(relation.table, relation.key.signature, new_key);
  }
}

const OnLoad on_load{[] { CacheRegisterRelcacheCallback(outdate_logged_relation, 0); }};

}  // namespace
}  // namespace hellpk::pg::tree

HELLPK_FUNCTION(hellpk_tree_log) {
  const auto* call = reinterpret_cast<TriggerData*>(fcinfo->context);
  if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_AFTER(call->tg_event) ||
      !TRIGGER_FIRED_FOR_ROW(call->tg_event)) {
    ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
            errmsg("a fingerprint tree's trigger must be fired after each row"),
            errhint("Use fingerprint_tree_create()."));
  }
  hellpk::pg::tree::log_row_change(*call);
  PG_RETURN_POINTER(nullptr);
}

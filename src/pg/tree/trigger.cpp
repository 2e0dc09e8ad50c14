// The row trigger that feeds a tree's change log.
#include "pg/base/relation_cache.h"
#include "pg/module.h"
#include "pg/tree/change_log.h"
#include "pg/tree/definition.h"

extern "C" {
#include <commands/trigger.h>
#include <utils/rel.h>
}

namespace hellpk::pg::tree {
namespace {

// What the trigger needs for a relation that holds rows, kept across statements.
struct LoggedRelation {
  Oid trigger;
  Oid table;
  KeyLayout key;  // of no columns while there is no primary key
};

LoggedRelation logged_relation(const TriggerData& call) {
  const Oid trigger = call.tg_trigger->tgoid;
  const auto read = [&]() -> LoggedRelation {
    const Oid index = primary_key_index(call.tg_relation);
    return {trigger, table_of_trigger(trigger),
            OidIsValid(index) ? KeyLayout::of(call.tg_relation, index) : KeyLayout{}};
  };
  // ATTACH PARTITION can leave a relation with its parent's trigger beside its own.
  const LoggedRelation& cached =
      RelationCache<LoggedRelation>::get(RelationGetRelid(call.tg_relation), read);
  if (cached.trigger == trigger) return cached;
  RelationCache<LoggedRelation>::forget(RelationGetRelid(call.tg_relation));
  return RelationCache<LoggedRelation>::get(RelationGetRelid(call.tg_relation), read);
}

void log_row_change(const TriggerData& call) {
  const LoggedRelation relation = logged_relation(call);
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

}  // namespace

void install_trigger_cache() { RelationCache<LoggedRelation>::install(); }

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

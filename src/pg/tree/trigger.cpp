// The row trigger that feeds a tree's log.
#include "pg/base/allocate.h"
#include "pg/base/relation_cache.h"
#include "pg/encoding/row_encoder.h"
#include "pg/module.h"
#include "pg/tree/first_release.h"
#include "pg/tree/hashing.h"
#include "pg/tree/transaction.h"

extern "C" {
#include <access/htup_details.h>
#include <commands/trigger.h>
#include <utils/memutils.h>
#include <utils/rel.h>
#include <utils/syscache.h>
}

namespace hellpk::pg::tree {
namespace {

// What the trigger needs for a relation that holds rows, kept across statements.
struct LoggedRelation {
  Oid trigger;
  TreeId tree;
  const KeyLayout* key;  // null while there is no primary key
  uint64 hashing;
  const RowEncoder* encoder;  // null if rows may not be hashed
};

// Holds what they point to. The cache does not say which it forgets, so all go once it has grown.
MemoryContext encoders = nullptr;
constexpr size_t kMostEncoderMemory = size_t{16} * 1024 * 1024;

LoggedRelation describe(Relation relation, Oid trigger) {
  if (MemoryContextMemAllocated(encoders, false) > kMostEncoderMemory) {
    RelationCache<LoggedRelation>::forget(InvalidOid);
    MemoryContextReset(encoders);
  }
  const TreeId tree = tree_of_trigger(trigger);
  LoggedRelation logged{trigger, tree, nullptr,
                        hashing_signature(tree.table, RelationGetDescr(relation)), nullptr};
  const Oid index = primary_key_index(relation);
  if (!OidIsValid(index)) return logged;
  const KeyLayout key = KeyLayout::of(relation, index);
  in_context(encoders, [&] {
    logged.key = make<KeyLayout>(key);
    if (logged.hashing != 0) logged.encoder = RowEncoder::for_columns(RelationGetDescr(relation));
  });
  return logged;
}

LoggedRelation logged_relation(const TriggerData& call) {
  const Oid trigger = call.tg_trigger->tgoid;
  const auto read = [&] { return describe(call.tg_relation, trigger); };
  // ATTACH PARTITION can leave a relation with its parent's trigger beside its own.
  const LoggedRelation& cached =
      RelationCache<LoggedRelation>::get(RelationGetRelid(call.tg_relation), read);
  if (cached.trigger == trigger) return cached;
  RelationCache<LoggedRelation>::forget(RelationGetRelid(call.tg_relation));
  return RelationCache<LoggedRelation>::get(RelationGetRelid(call.tg_relation), read);
}

// A toasted value may take far longer to hash than its row took to change.
bool may_hash(const LoggedRelation& relation, TupleTableSlot* row) {
  if (relation.encoder == nullptr) return false;
  if (row == nullptr) return true;
  slot_getallattrs(row);
  return std::none_of(relation.encoder->fields.begin(), relation.encoder->fields.end(),
                      [&](const Field& field) {
                        if (field.codec.length != -1 || row->tts_isnull[field.position])
                          return false;
                        const char* value = DatumGetPointer(row->tts_values[field.position]);
                        return VARATT_IS_EXTERNAL(value) || VARATT_IS_COMPRESSED(value);
                      });
}

fingerprint::Sum hash_of(const LoggedRelation& relation, TupleTableSlot* row, ByteBuffer& scratch) {
  scratch.clear();
  relation.encoder->encode(row->tts_values, row->tts_isnull, scratch);
  return fingerprint::hash_row(scratch.bytes());
}

// Either row may be null.
void log_rows(const LoggedRelation& relation, Oid holder, Bytes key, TupleTableSlot* old_row,
              TupleTableSlot* new_row) {
  RowChange change{holder,
                   key,
                   old_row != nullptr,
                   new_row != nullptr,
                   may_hash(relation, old_row) && may_hash(relation, new_row),
                   {}};
  if (change.is_hashed) {
    ByteBuffer scratch(4096);
    if (change.adds) change.difference = hash_of(relation, new_row, scratch);
    if (change.removes) change.difference -= hash_of(relation, old_row, scratch);
  }
  log_change(relation.tree, {relation.key->signature, relation.hashing}, change);
}

TransactionId writer_of_old_row(const TriggerData& call) {
  return TRIGGER_FIRED_BY_INSERT(call.tg_event) ? InvalidTransactionId
                                                : HeapTupleHeaderGetXmin(call.tg_trigtuple->t_data);
}

void log_row_change(const TriggerData& call) {
  const LoggedRelation relation = logged_relation(call);
  if (!note_change(relation.tree, writer_of_old_row(call))) return;
  if (relation.key == nullptr) return log_change_without_key(relation.tree);
  const Oid holder = RelationGetRelid(call.tg_relation);
  TupleTableSlot* row = call.tg_trigslot;
  ByteBuffer key;
  relation.key->put(row, key);
  if (TRIGGER_FIRED_BY_INSERT(call.tg_event))
    return log_rows(relation, holder, key.bytes(), nullptr, row);
  if (TRIGGER_FIRED_BY_DELETE(call.tg_event))
    return log_rows(relation, holder, key.bytes(), row, nullptr);

  ByteBuffer new_key;
  relation.key->put(call.tg_newslot, new_key);
  if (same_bytes(key.bytes(), new_key.bytes())) {
    return log_rows(relation, holder, key.bytes(), row, call.tg_newslot);
  }
  log_rows(relation, holder, key.bytes(), row, nullptr);
  log_rows(relation, holder, new_key.bytes(), nullptr, call.tg_newslot);
}

const TriggerData& row_trigger_call(FunctionCallInfo fcinfo) {
  const auto* call = reinterpret_cast<TriggerData*>(fcinfo->context);
  if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_AFTER(call->tg_event) ||
      !TRIGGER_FIRED_FOR_ROW(call->tg_event)) {
    ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
            errmsg("a fingerprint tree's trigger must be fired after each row"),
            errhint("Use fingerprint_tree_create()."));
  }
  return *call;
}

}  // namespace

void install_trigger_cache() {
  encoders = AllocSetContextCreate(TopMemoryContext, "hellpk tree encoders", ALLOCSET_SMALL_SIZES);
  RelationCache<LoggedRelation>::install();
  CacheRegisterSyscacheCallback(
      ENUMOID, [](Datum, int, uint32) { RelationCache<LoggedRelation>::forget(InvalidOid); }, 0);
}

}  // namespace hellpk::pg::tree

using namespace hellpk::pg::tree;

// A session that still runs 0.1.0's library after the update would log nothing, and say nothing.
// That library lacks this symbol, so its writes fail instead, with an error that quotes the name.
HELLPK_FUNCTION(hellpk_tree_log_needs_a_new_session) {
  log_row_change(row_trigger_call(fcinfo));
  PG_RETURN_POINTER(nullptr);
}

// What 0.1.0's catalog calls.
HELLPK_FUNCTION(hellpk_tree_log) {
  outdate_first_release_tree(logged_relation(row_trigger_call(fcinfo)).tree.table);
  PG_RETURN_POINTER(nullptr);
}

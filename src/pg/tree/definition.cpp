#include "pg/tree/definition.h"

#include <algorithm>
#include <utility>

#include "pg/base/allocate.h"
#include "pg/base/catalog.h"
#include "pg/base/compat.h"
#include "pg/base/list.h"
#include "pg/base/own_objects.h"
#include "pg/encoding/row_encoder.h"
#include "pg/tree/hashing.h"

extern "C" {
#include <access/htup_details.h>
#include <access/table.h>
#include <catalog/dependency.h>
#include <catalog/partition.h>
#include <catalog/pg_am.h>
#include <catalog/pg_enum.h>
#include <catalog/pg_inherits.h>
#include <catalog/pg_trigger.h>
#include <commands/trigger.h>
#include <miscadmin.h>
#include <utils/builtins.h>
#include <utils/inval.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
#include <utils/syscache.h>
}

namespace hellpk::pg::tree {
namespace {

const FormData_pg_trigger& trigger_in(HeapTuple tuple) {
  return *fields_of<Form_pg_trigger>(tuple);
}

void scan_tree_triggers(Oid relation, Callback<void(HeapTuple)> visit) {
  const Oid function = own_objects().tree_trigger;
  scan_catalog(TriggerRelationId, TriggerRelidNameIndexId, Anum_pg_trigger_tgrelid, relation,
               [&](HeapTuple tuple) {
                 if (trigger_in(tuple).tgfoid == function) visit(tuple);
               });
}

bool fires_for_every_change(HeapTuple tuple) {
  constexpr int16 kAfterEachRow =
      TRIGGER_TYPE_ROW | TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE;
  const FormData_pg_trigger& trigger = trigger_in(tuple);
  return trigger.tgenabled == TRIGGER_FIRES_ALWAYS && trigger.tgtype == kAfterEachRow &&
         trigger.tgattr.dim1 == 0 && heap_attisnull(tuple, Anum_pg_trigger_tgqual, nullptr);
}

bool has_granted_trigger_privilege(Relation table) {
  HeapTuple tuple = cached_row(RELOID, RelationGetRelid(table));
  bool is_null = false;
  const Datum grants = SysCacheGetAttr(RELOID, tuple, Anum_pg_class_relacl, &is_null);
  if (is_null) return false;
  Acl* acl = DatumGetAclP(grants);
  return std::any_of(ACL_DAT(acl), ACL_DAT(acl) + ACL_NUM(acl), [&](const AclItem& grant) {
    return grant.ai_grantee != table->rd_rel->relowner && (grant.ai_privs & ACL_TRIGGER) != 0;
  });
}

// Such as that by which upper() works.
bool note_collations_in(Node* expression, void* stamp) {
  if (expression == nullptr) return false;
  static_cast<StampMaker*>(stamp)->note_collation(exprInputCollation(expression));
  return walk_expression(expression, note_collations_in, stamp);
}

class FactFinder {
 public:
  FactFinder(Relation table, Oid trigger) : table_(table), trigger_(trigger) {}

  TableFacts run() {
    const List* members = find_all_inheritors(RelationGetRelid(table_), AccessShareLock, nullptr);
    if (list_length(members) > 1 && table_->rd_rel->relkind != RELKIND_PARTITIONED_TABLE) {
      refuse("It has inheritance children, which its primary key does not cover.");
    }
    for (const Oid oid : Each<Oid>(members)) {
      Relation member = table_open(oid, NoLock);
      note_member(member);
      table_close(member, NoLock);
    }
    if (facts_.why_unsupported == nullptr) {
      note_columns();
      note_key_order();
      facts_.hashing = hashing_signature(RelationGetRelid(table_), RelationGetDescr(table_));
      note(facts_.hashing);
    }
    facts_.stamp = stamp_.finish();
    return facts_;
  }

 private:
  void refuse(const char* reason) {
    if (facts_.why_unsupported == nullptr) facts_.why_unsupported = reason;
  }

  void note(uint64 fact) { stamp_.definitions.put_leb128(fact); }
  void note_text(const char* text) { stamp_.definitions.put_frame(as_bytes(text)); }

  // Tells apart a catalog row that was changed and changed back.
  void note_version(HeapTuple tuple) { note(HeapTupleHeaderGetRawXmin(tuple->t_data)); }

  void note_member(Relation member) {
    const char* subject =
        member == table_ ? "It" : psprintf("Partition \"%s\"", RelationGetRelationName(member));
    if (member->rd_rel->relpersistence != RELPERSISTENCE_PERMANENT) {
      return refuse(
          psprintf("%s is unlogged or temporary, and can be emptied unnoticed.", subject));
    }
    const Oid index = primary_key_index(member);
    if (!OidIsValid(index)) return refuse(psprintf("%s has no primary key.", subject));
    if (member == table_) {
      facts_.index = index;
    } else if (!list_member_oid(get_partition_ancestors(index), facts_.index)) {
      // The server lets a UNIQUE constraint stand in for the table's key.
      return refuse(psprintf("%s has a primary key of its own.", subject));
    }

    note(RelationGetRelid(member));
    note_triggers(member);
    if (member->rd_rel->relkind == RELKIND_PARTITIONED_TABLE) {
      if (!get_index_isvalid(index)) refuse(psprintf("%s has an invalid primary key.", subject));
      return;
    }
    facts_.row_holders = lappend_oid(facts_.row_holders, RelationGetRelid(member));
    facts_.has_unlogged_changes |= AfterTriggerPendingOnRel(RelationGetRelid(member));
    // TRUNCATE, and every command that rewrites rows, gives the table a new file.
    note(member->rd_rel->relfilenode);
    note_key(index, subject);
  }

  void note_triggers(Relation member) {
    bool is_logged = false;
    scan_tree_triggers(RelationGetRelid(member), [&](HeapTuple tuple) {
      const FormData_pg_trigger& trigger = trigger_in(tuple);
      // Any other feeds another store.
      const bool is_ours =
          trigger.oid == trigger_ ||
          (OidIsValid(trigger.tgparentid) &&
           (trigger.tgparentid == trigger_ || tree_of_trigger(trigger.oid).trigger == trigger_));
      if (!is_ours) return;
      is_logged |= fires_for_every_change(tuple);
      note(trigger.oid);
      note_version(tuple);
      // One transaction may build the tree and then disable and enable the trigger.
      stamp_.definitions.put(&tuple->t_self, sizeof tuple->t_self);
    });
    facts_.logs_all_changes &= is_logged;
  }

  void note_key(Oid index_oid, const char* subject) {
    Relation index = index_open(index_oid, AccessShareLock);
    if (index->rd_rel->relam != BTREE_AM_OID || !index->rd_index->indisvalid) {
      refuse(psprintf("%s has a primary key that is not a valid B-tree.", subject));
    }
    // Keys that were logged under another constraint may be of other columns.
    note(get_index_constraint(index_oid));
    for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); ++i) {
      // REINDEX is how an index takes up the new order of an upgraded collation.
      if (OidIsValid(index->rd_indcollation[i])) note(index->rd_rel->relfilenode);
    }
    index_close(index, NoLock);
  }

  // Leaves are ranges of keys, so a key that moves in the order is looked for in the wrong one.
  void note_key_order() {
    for (const AttrNumber number : key_column_numbers(facts_.index)) {
      const auto* column = TupleDescAttr(RelationGetDescr(table_), number - 1);
      stamp_.note_collation(column->attcollation);
      stamp_.note_inner_collations(column->atttypid);
    }
    facts_.has_collated_key = stamp_.has_collations();
  }

  void note_columns() {
    for (const Field& field : RowEncoder::for_columns(RelationGetDescr(table_))->fields) {
      const char* name = NameStr(TupleDescAttr(RelationGetDescr(table_), field.position)->attname);
      note_field(field, name);
      if (Node* expression = virtual_column_expression(table_, field.position)) {
        note_text(nodeToString(expression));
        note_collations_in(expression, &stamp_);
        if (prints_values_as_xml(expression))
          refuse(psprintf("Column \"%s\" prints values as XML, which depends on settings.", name));
      }
    }
  }

  void note_field(const Field& field, const char* column) {
    note(field.position);
    note_text(field.name);
    note_type(field.codec, column);
  }

  void note_type(const Codec& codec, const char* column) {
    check_stack_depth();
    note(codec.type);
    if (codec.element != nullptr) note_type(*codec.element, column);
    if (codec.form == Form::kRecord) {
      note(codec.row->fields.size());
      for (const Field& field : codec.row->fields) note_field(field, column);
    } else if (codec.form == Form::kLabel) {
      scan_catalog(EnumRelationId, EnumTypIdLabelIndexId, Anum_pg_enum_enumtypid, codec.type,
                   [&](HeapTuple tuple) {
                     const auto* label = fields_of<Form_pg_enum>(tuple);
                     note(label->oid);
                     note_text(NameStr(label->enumlabel));
                     note_version(tuple);
                   });
    } else if (codec.form == Form::kBinaryOutput) {
      stamp_.note_send_function(codec.type);
    } else if (codec.form == Form::kTextOutput) {
      refuse(psprintf("Column \"%s\" holds type %s, whose values change when objects are renamed.",
                      column, format_type_be(codec.type)));
    }
  }

  Relation table_;
  Oid trigger_;
  TableFacts facts_;
  StampMaker stamp_;
};

}  // namespace

const Trigger* find_tree_trigger(Relation table) {
  if (table->trigdesc == nullptr) return nullptr;
  const Oid function = own_objects().tree_trigger;
  // Copied, because any catalog access may rebuild the relation's own.
  const TriggerDesc* triggers = CopyTriggerDesc(table->trigdesc);
  for (int i = 0; triggers != nullptr && i < triggers->numtriggers; ++i) {
    const Trigger& trigger = triggers->triggers[i];
    if (trigger.tgfoid == function && !trigger.tgisclone) return &trigger;
  }
  return nullptr;
}

void require_owners_aggregates(Relation table, const Trigger& trigger) {
  if (trigger.tgnargs == 0 || trigger.tgenabled == TRIGGER_FIRES_ALWAYS) return;
  if (!has_granted_trigger_privilege(table)) return;
  ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
          errmsg("the aggregates of table \"%s\" may not be its owner's",
                 RelationGetRelationName(table)),
          errdetail("Trigger \"%s\" is not set to ENABLE ALWAYS, and other roles may create or "
                    "replace triggers on the table.",
                    trigger.tgname),
          errhint("Check its arguments, then run ALTER TABLE ... ENABLE ALWAYS TRIGGER."));
}

bool has_tree_trigger(Oid table) {
  bool is_found = false;
  scan_tree_triggers(
      table, [&](HeapTuple tuple) { is_found |= !OidIsValid(trigger_in(tuple).tgparentid); });
  return is_found;
}

TreeId tree_of_trigger(Oid trigger) {
  TreeId tree{};
  while (OidIsValid(trigger)) {
    scan_catalog(TriggerRelationId, TriggerOidIndexId, Anum_pg_trigger_oid,
                 std::exchange(trigger, InvalidOid), [&](HeapTuple tuple) {
                   tree = {trigger_in(tuple).tgrelid, trigger_in(tuple).oid};
                   trigger = trigger_in(tuple).tgparentid;
                 });
  }
  return tree;
}

List* all_trees() {
  ScanKeyData key;
  ScanKeyInit(&key, Anum_pg_trigger_tgfoid, BTEqualStrategyNumber, F_OIDEQ,
              ObjectIdGetDatum(own_objects().tree_trigger));
  Relation catalog = table_open(TriggerRelationId, AccessShareLock);
  SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, nullptr, 1, &key);
  List* trees = NIL;
  while (HeapTuple tuple = systable_getnext(scan)) {
    const FormData_pg_trigger& trigger = trigger_in(tuple);
    if (OidIsValid(trigger.tgparentid)) continue;
    trees = lappend(trees, make<TreeId>(trigger.tgrelid, trigger.oid));
  }
  systable_endscan(scan);
  table_close(catalog, AccessShareLock);
  return trees;
}

TableFacts TableFacts::of(Relation table, Oid trigger) {
  // Triggers and types change under locks that do not conflict with a reader's.
  AcceptInvalidationMessages();
  return FactFinder(table, trigger).run();
}

}  // namespace hellpk::pg::tree

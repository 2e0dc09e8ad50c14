// The SQL functions that read a tree.
#include "pg/tree/queries.h"

#include "pg/base/allocate.h"
#include "pg/base/list.h"
#include "pg/base/privileges.h"
#include "pg/table/read_access.h"
#include "pg/table/table_query.h"
#include "pg/tree/effort.h"

extern "C" {
#include <access/htup_details.h>
#include <access/sysattr.h>
#include <catalog/partition.h>
#include <catalog/pg_type.h>
#include <funcapi.h>
#include <mb/pg_wchar.h>
#include <miscadmin.h>
#include <nodes/makefuncs.h>
#include <storage/lmgr.h>
#include <utils/array.h>
#include <utils/builtins.h>
#include <utils/datum.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
#include <utils/snapmgr.h>
#include <utils/timestamp.h>
}

namespace hellpk::pg::tree {
namespace {

Tree& open_existing(Oid table) {
  Tree* tree = Tree::open(table, GetActiveSnapshot());
  if (tree == nullptr) report_no_tree(table);
  return *tree;
}

void read_tree(Oid table, Callback<void(Tree&)> body) {
  read_table(table, [&] {
    Tree& tree = open_existing(table);
    body(tree);
    tree.close();
  });
}

void use_monoids_to_run(Tree& tree) {
  tree.use_monoids();
  if (!tree.monoids().may_run)
    refuse_user_code(RelationGetRelid(tree.table), "its tree's aggregates");
}

size_t find_monoid(const Tree& tree, const char* name, Oid result_type) {
  for (size_t i = 0; i < tree.monoids().all.size(); ++i) {
    const Monoid& monoid = tree.monoids().all[i];
    if (strcmp(monoid.name, name) != 0) continue;
    if (monoid.call->aggtype == result_type) return i;
    ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("aggregate \"%s\" returns type %s, not %s", name,
                   format_type_be(monoid.call->aggtype), format_type_be(result_type)),
            errhint("Pass NULL::%s as the third argument.", format_type_be(monoid.call->aggtype)));
  }
  ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
          errmsg("the fingerprint tree of table \"%s\" has no aggregate \"%s\"",
                 RelationGetRelationName(tree.table), name),
          errhint("The view fingerprint_trees lists each tree's aggregates."));
}

NullableDatum aggregate_from_tree(Tree& tree, size_t index, const KeyRange& range) {
  Accumulator total(tree.monoids());
  Accumulator loose_rows(tree.monoids());
  tree.cover(
      range, Need::kStates, [&](const Summary& whole) { total.add_states(whole.states); },
      [&](const Entry&, const KeyRange& part) {
        tree.rows().read(part, [&](const Row& row) {
          loose_rows.add_row(row.slot);
          return true;
        });
        total.add_states(loose_rows.take_states());
        return true;
      });
  return total.finish(index);
}

// The rows are those that `reader` may see. Row security could hide some from the owner.
NullableDatum aggregate_from_scan(Tree& tree, size_t index, const KeyRange& range, Oid reader) {
  tree.close_store();
  const Monoids only{tree.monoids().all.subspan(index, 1)};
  TableQuery query(RelationGetRelid(tree.table), reader);
  // The monoid finds each column at its place in the table.
  for (int number = 1; number <= RelationGetNumberOfAttributes(tree.table); ++number) {
    const bool is_read =
        bms_is_member(number - FirstLowInvalidHeapAttributeNumber, only.all[0].columns);
    query.select(is_read ? query.column(number) : makeBoolConst(false, true));
  }
  if (const Oid key = primary_key_index(tree.table); OidIsValid(key)) {
    for (const AttrNumber number : key_column_numbers(key)) {
      query.select_and_sort_by(query.column(number));
    }
  }
  query.where_key_in(range);
  Accumulator total(only);
  query.run(TableQuery::Workers::kNone, [&](TupleTableSlot* row) { total.add_row(row); });
  return total.finish(0);
}

// Compares each entry, with its logged differences, with what lies below it.
class Checker {
 public:
  explicit Checker(Tree& tree) : tree_(tree), states_(tree.monoids()) {}

  void check(Entry& entry, int level) {
    check_stack_depth();
    if (entry.is_leaf() != (level == 0)) report_damage("Its leaves lie at different depths.");
    if (!tree_.order.is_below(entry.range.lower, entry.range.upper)) {
      report_damage("Its keys are out of order.");
    }
    Fingerprint found;
    if (!entry.is_leaf()) {
      const std::span<Entry> children = tree_.children(entry);
      for (Entry& child : children) check(child, level - 1);
      for (const Entry& child : children) {
        found += child.summary.fingerprint;
        states_.add_states(child.summary.states);
      }
      Tree::release(entry);
    } else {
      tree_.rows().read(entry.range, [&](const Row& row) {
        found.add_row(row.hash);
        states_.add_row(row.slot);
        return true;
      });
    }
    const Bytes states = states_.take_states();
    if (found.count != entry.summary.fingerprint.count ||
        (!entry.needs_rows(Need::kFingerprints) && found != entry.summary.fingerprint) ||
        (!(entry.is_leaf() && entry.needs_rows(Need::kStates)) &&
         !same_bytes(states, entry.summary.states))) {
      report_damage(entry.is_leaf() ? "A leaf does not match the table's rows."
                                    : "A node does not match its children.");
    }
  }

 private:
  Tree& tree_;
  Accumulator states_;
};

}  // namespace

void report_no_tree(Oid table) {
  const List* ancestors = get_rel_relispartition(table) ? get_partition_ancestors(table) : NIL;
  Oid holder = InvalidOid;
  for (const Oid ancestor : Each<Oid>(ancestors)) {
    if (has_tree_trigger(ancestor)) holder = ancestor;
  }
  ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
          errmsg("table \"%s\" has no fingerprint tree", get_rel_name(table)),
          OidIsValid(holder)
              ? errhint("It is a partition of table \"%s\", which has one.", get_rel_name(holder))
              : errhint("Create one with fingerprint_tree_create()."));
}

std::optional<Fingerprint> fingerprint_of_range(Oid table, const KeyRange& range) {
  Tree* tree = Tree::open(table, GetActiveSnapshot());
  if (tree == nullptr) return std::nullopt;
  std::optional<Fingerprint> sum;
  const Source source = choose_source(*tree, range, Question::kFingerprint);
  if (source == Source::kIndex) {
    sum = tree->rows().fingerprint_of(range);
  } else if (source == Source::kTree) {
    sum.emplace();
    tree->cover(
        range, Need::kFingerprints, [&](const Summary& whole) { *sum += whole.fingerprint; },
        [&](const Entry&, const KeyRange& part) {
          *sum += tree->rows().fingerprint_of(part);
          return true;
        });
  }
  tree->close();
  return sum;
}

}  // namespace hellpk::pg::tree

using namespace hellpk::pg;
using namespace hellpk::pg::tree;

HELLPK_FUNCTION(hellpk_tree_aggregate) {
  if (PG_ARGISNULL(0) || PG_ARGISNULL(1)) PG_RETURN_NULL();
  const Oid table = PG_GETARG_OID(0);
  const Oid result_type = get_fn_expr_argtype(fcinfo->flinfo, 2);
  const Oid caller = GetUserId();
  NullableDatum result;
  read_tree(table, [&](Tree& tree) {
    const KeyRange range = key_range_argument(table, fcinfo, 3);
    as_table_owner(tree.table, [&] {
      use_monoids_to_run(tree);
      const size_t index = find_monoid(tree, text_to_cstring(PG_GETARG_TEXT_PP(1)), result_type);
      result = choose_source(tree, range, Question::kAggregate) == Source::kTree
                   ? aggregate_from_tree(tree, index, range)
                   : aggregate_from_scan(tree, index, range, caller);
    });
    if (!result.isnull) {
      result.value = datumCopy(result.value, get_typbyval(result_type), get_typlen(result_type));
    }
  });
  fcinfo->isnull = result.isnull;
  return result.value;
}

HELLPK_FUNCTION(hellpk_tree_check) {
  bool is_checked = false;
  read_tree(PG_GETARG_OID(0), [&](Tree& tree) {
    tree.judge();
    as_table_owner(tree.table, [&] {
      use_monoids_to_run(tree);
      tree.read_log();
      is_checked = tree.state() == State::kReady;
      if (is_checked) Checker(tree).check(tree.root, tree.header()->height);
    });
    if (!is_checked) {
      ereport(NOTICE, errmsg("the tree was not checked, because it is not in use"),
              errdetail_internal("%s", tree.reason()));
    }
  });
  PG_RETURN_BOOL(is_checked);
}

HELLPK_FUNCTION(hellpk_tree_inspect) {
  // It reads no row of the table, so any snapshot will do.
  const Oid table = PG_GETARG_OID(0);
  require_right_to_monitor(table);
  LockRelationOid(table, AccessShareLock);
  Tree& tree = open_existing(table);
  tree.judge();
  if (tree.state() != State::kDisabled) as_table_owner(tree.table, [&] { tree.use_monoids(); });
  tree.read_log();

  enum { kState, kReason, kPendingChanges, kSizeBytes, kHeight, kRefreshedAt, kColumnCount };
  Datum values[kColumnCount] = {CStringGetTextDatum(name_of(tree.state()))};
  bool is_null[kColumnCount] = {};
  // An aggregate's error may quote a row.
  is_null[kReason] =
      tree.reason() == nullptr || (!may_read_all_rows(table) && tree.state() == State::kFailed);
  if (!is_null[kReason]) values[kReason] = CStringGetTextDatum(tree.reason());
  if (tree.state() > State::kBehind) {
    std::fill(is_null + kPendingChanges, is_null + kColumnCount, true);
  } else {
    values[kPendingChanges] = Int64GetDatum(tree.root.changes.size());
    values[kHeight] = Int32GetDatum(tree.header()->height);
    values[kRefreshedAt] = TimestampTzGetDatum(tree.header()->refreshed_at);
  }
  is_null[kSizeBytes] = false;
  values[kSizeBytes] = Int64GetDatum(tree.store ? tree.store->size_in_bytes() : 0);
  tree.close();
  TupleDesc descriptor = nullptr;
  get_call_result_type(fcinfo, nullptr, &descriptor);
  return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(descriptor), values, is_null));
}

// From pg_trigger.tgargs, which ends each string with a zero byte.
HELLPK_FUNCTION(hellpk_tree_arguments) {
  hellpk::Bytes rest = content_of(PG_GETARG_DATUM(0));
  ArrayBuildState* strings = initArrayResult(TEXTOID, CurrentMemoryContext, false);
  while (!rest.empty()) {
    const size_t size = std::find(rest.begin(), rest.end(), 0) - rest.begin();
    const auto* start = reinterpret_cast<const char*>(rest.data());
    pg_verifymbstr(start, size, false);
    accumArrayResult(strings, PointerGetDatum(cstring_to_text_with_len(start, size)), false,
                     TEXTOID, CurrentMemoryContext);
    rest = rest.subspan(std::min(size + 1, rest.size()));
  }
  // An odd one at the end lists the bindings.
  strings->nelems &= ~1;
  return makeArrayResult(strings, CurrentMemoryContext);
}

#include "pg/prefilter/index/access_method.h"

#include <algorithm>
#include <functional>

#include "pg/module.h"
#include "pg/prefilter/index/key_hash.h"
#include "pg/prefilter/index/reader.h"
#include "pg/prefilter/index/settings.h"
#include "pg/prefilter/index/writer.h"
#include "pg/prefilter/unique/new_rows.h"

extern "C" {
#include <access/htup_details.h>
#include <access/xact.h>
#include <catalog/objectaccess.h>
#include <catalog/pg_amop.h>
#include <commands/vacuum.h>
#include <utils/catcache.h>
#include <utils/lsyscache.h>
#include <utils/regproc.h>
#include <utils/syscache.h>
}

namespace hellpk::pg::prefilter {
namespace {

bool insert(Relation index, Datum* values, bool* is_null, ItemPointer address, Relation heap,
            IndexUniqueCheck, bool key_unchanged, IndexInfo* info) {
  const KeyTypes key = KeyTypes::of(index);
  if (std::ranges::any_of(std::span(is_null, key.count), std::identity())) return false;
  const filter::Entry entry{key.hash(values), row_at(*address)};
  if (!key_unchanged) NewRows::note(heap, index, info, *address);
  Reader::note_insert();
  // The last phase of a concurrent build inserts every row that the index did not report.
  add_to_all_generations(File::of(index), entry, key_unchanged || info->ii_Concurrent);
  return false;
}

// The planner asks even of an index that cannot be scanned, and then drops the path.
void estimate_cost(PlannerInfo*, IndexPath*, double, Cost* startup_cost, Cost* total_cost,
                   Selectivity* selectivity, double* correlation, double* pages) {
  *startup_cost = *total_cost = *correlation = *pages = 0;
  *selectivity = 1;
}

// Every operator of the family must compare two types that hash alike.
bool validate(Oid operator_class) {
  const Oid family = get_opclass_family(operator_class);
  const Oid type = get_opclass_input_type(operator_class);
  bool valid = OidIsValid(get_opfamily_member(family, type, type, 1));
  CatCList* members = SearchSysCacheList1(AMOPSTRATEGY, ObjectIdGetDatum(family));
  for (int at = 0; at < members->n_members; ++at) {
    const auto* member = reinterpret_cast<Form_pg_amop>(GETSTRUCT(&members->members[at]->tuple));
    const auto left = key_type_of(member->amoplefttype);
    const auto right = key_type_of(member->amoprighttype);
    if (left && right && hash_alike(*left, *right)) continue;
    ereport(INFO, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
            errmsg("a prefilter cannot serve operator %s", format_operator(member->amopopr)));
    valid = false;
  }
  ReleaseCatCacheList(members);
  return valid;
}

object_access_hook_type next_access_hook;

// A partitioned index is never built, so its faults would otherwise show only with a new partition.
void check_partitioned_index(ObjectAccessType access, Oid catalog, Oid object, int column,
                             void* argument) {
  if (next_access_hook != nullptr) next_access_hook(access, catalog, object, column, argument);
  if (access != OAT_POST_CREATE || catalog != RelationRelationId || column != 0) return;
  Relation index = RelationIdGetRelation(object);
  if (index == nullptr) return;
  if (index->rd_rel->relkind == RELKIND_PARTITIONED_INDEX) {
    CommandCounterIncrement();  // which the server is about to do, and which fills in `index`
    if (is_prefilter(index)) require_supported_key(index);
  }
  RelationClose(index);
}

}  // namespace

void install_index_check() {
  next_access_hook = object_access_hook;
  object_access_hook = check_partitioned_index;
}

bool is_prefilter(const IndexOptInfo* index) {
  return reinterpret_cast<void*>(index->amcostestimate) == reinterpret_cast<void*>(estimate_cost);
}

bool is_prefilter(Relation index) {
  return index->rd_indam != nullptr && index->rd_indam->ambuild == build;
}

}  // namespace hellpk::pg::prefilter

HELLPK_FUNCTION(prefilter_handler) {
  using namespace hellpk::pg::prefilter;
  IndexAmRoutine* routine = makeNode(IndexAmRoutine);
  routine->amstrategies = 1;
  routine->amcanmulticol = true;
  // Otherwise the server would make every insert conflict with every serializable reader.
  routine->ampredlocks = true;
  routine->amusemaintenanceworkmem = true;
  routine->amparallelvacuumoptions = VACUUM_OPTION_NO_PARALLEL;
  routine->ambuild = build;
  routine->ambuildempty = build_init_fork;
  routine->ambuildphasename = build_phase_name;
  routine->aminsert = insert;
  routine->ambulkdelete = bulk_delete;
  routine->amvacuumcleanup = vacuum_cleanup;
  routine->amcostestimate = estimate_cost;
  routine->amoptions = parse_options;
  routine->amvalidate = validate;
  PG_RETURN_POINTER(routine);
}

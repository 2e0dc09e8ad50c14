#include "pg/prefilter/index/settings.h"

#include "pg/base/compat.h"
#include "pg/module.h"

extern "C" {
#include <access/reloptions.h>
#include <access/xact.h>
#include <catalog/index.h>
#include <catalog/partition.h>
#include <utils/guc.h>
#include <utils/lsyscache.h>
#include <utils/plancache.h>
#include <utils/rel.h>
}

namespace hellpk::pg::prefilter {

bool enabled = true;
int cache_kilobytes = 32 * 1024;

namespace {

constexpr Options kDefaults{0, filter::KindCode::kBloom, 0.005, false};

relopt_kind option_kind;

relopt_enum_elt_def kind_names[] = {{"bloom", static_cast<int>(filter::KindCode::kBloom)},
                                    {"cuckoo", static_cast<int>(filter::KindCode::kCuckoo)},
                                    {nullptr, 0}};

void replan_if_changed(bool value, void*) {
  if (value != enabled) ResetPlanCache();
}

relopt_parse_elt field(const char* name, relopt_type type, int offset) {
  relopt_parse_elt element{};
  element.optname = name;
  element.opttype = type;
  element.offset = offset;
  return element;
}

}  // namespace

void define_settings() {
  DefineCustomBoolVariable("hellpk.enable_prefilter", "Lets lookups consult prefilter indexes.",
                           nullptr, &enabled, true, PGC_USERSET, GUC_EXPLAIN, nullptr,
                           replan_if_changed, nullptr);
  DefineCustomIntVariable("hellpk.prefilter_cache_size",
                          "Sets the memory a connection may use for copies of prefilters.",
                          "A query copies a prefilter that it probes very often, until it ends.",
                          &cache_kilobytes, cache_kilobytes, 0, MAX_KILOBYTES, PGC_USERSET,
                          GUC_UNIT_KB, nullptr, nullptr, nullptr);

  option_kind = add_reloption_kind();
  add_enum_reloption(option_kind, "filter", "Kind of filter", kind_names,
                     static_cast<int>(kDefaults.kind), "Valid values are \"bloom\" and \"cuckoo\".",
                     ShareUpdateExclusiveLock);
  add_real_reloption(option_kind, "false_positive_rate", "Share of absent keys that may pass",
                     kDefaults.false_positive_rate, filter::kMinRate, filter::kMaxRate,
                     ShareUpdateExclusiveLock);
  add_bool_reloption(option_kind, "deferred", "Create the index empty, to be loaded in steps",
                     kDefaults.deferred, ShareUpdateExclusiveLock);
}

const char* why_bypassed() {
  if (!enabled) return "hellpk.enable_prefilter is off";
  // A refusal takes no predicate lock.
  if (IsolationIsSerializable()) return "the transaction is serializable";
  // VACUUM may then remove rows that a snapshot sees, and only a scan notices.
  if (snapshots_expire()) return "old_snapshot_threshold is set";
  return nullptr;
}

void report_unused(Oid index, const char* reason) {
  if (reason == nullptr || !wants_reasons()) return;
  // People know a partition's index by the name that they gave its parent.
  List* parents = get_partition_ancestors(index);
  const char* name = get_rel_name(parents == NIL ? index : llast_oid(parents));
  const char* table = get_rel_name(IndexGetRelation(index, true));
  if (name == nullptr || table == nullptr) return;
  ereport(DEBUG1,
          errmsg_internal("prefilter \"%s\" is not used for \"%s\": %s", name, table, reason));
}

bytea* parse_options(Datum options, bool validate) {
  const relopt_parse_elt fields[] = {
      field("filter", RELOPT_TYPE_ENUM, offsetof(Options, kind)),
      field("false_positive_rate", RELOPT_TYPE_REAL, offsetof(Options, false_positive_rate)),
      field("deferred", RELOPT_TYPE_BOOL, offsetof(Options, deferred))};
  return static_cast<bytea*>(
      build_reloptions(options, validate, option_kind, sizeof(Options), fields, lengthof(fields)));
}

Options options_of(Relation index) {
  return index->rd_options == nullptr ? kDefaults : *reinterpret_cast<Options*>(index->rd_options);
}

}  // namespace hellpk::pg::prefilter

#include "pg/prefilter/lookup/key_spread.h"

#include <algorithm>

#include "pg/base/list.h"
#include "pg/prefilter/index/reader.h"
#include "pg/prefilter/index/settings.h"
#include "pg/prefilter/lookup/key_sample.h"

extern "C" {
#include <access/genam.h>
#include <access/htup_details.h>
#include <catalog/pg_statistic.h>
#include <nodes/makefuncs.h>
#include <utils/lsyscache.h>
#include <utils/selfuncs.h>
#include <utils/syscache.h>
}

namespace hellpk::pg::prefilter {
namespace {

// The rows that one value of a column of the key has in the whole table, if the parent has been
// analyzed.
std::optional<double> rows_per_value(PlannerInfo* root, const AppendPath* append,
                                     const Match& match, int position) {
  const AppendRelInfo* link = nullptr;
  AttrNumber column = match.prefilter->indexkeys[position];
  for (Index child = match.prefilter->rel->relid; child != append->path.parent->relid;
       child = link->parent_relid) {
    link = root->append_rel_array[child];
    if (link == nullptr || column < 1 || column > link->num_child_cols) return std::nullopt;
    column = link->parent_colnos[column - 1];
  }
  if (column < 1) return std::nullopt;

  double rows = 0;
  for (Path* scan : Each<Path*>(append->subpaths)) rows += scan->parent->tuples;
  Var* parent_column = makeVar(static_cast<int>(append->path.parent->relid), column,
                               match.prefilter->opcintype[position], -1, InvalidOid, 0);
  VariableStatData statistics;
  examine_variable(root, reinterpret_cast<Node*>(parent_column), 0, &statistics);
  const double distinct =
      HeapTupleIsValid(statistics.statsTuple)
          ? reinterpret_cast<Form_pg_statistic>(GETSTRUCT(statistics.statsTuple))->stadistinct
          : 0;
  ReleaseVariableStats(statistics);
  if (distinct == 0) return std::nullopt;
  return distinct < 0 ? -1 / distinct : rows / distinct;
}

// Such a query has no rival plan that could be much better, and its time is mostly planning.
bool is_lone_lookup(const PlannerInfo* root, const AppendPath* append, const Match& match) {
  return root->parent_root == nullptr && bms_membership(root->all_baserels) == BMS_SINGLETON &&
         !match.key.has_array() && append->path.rows <= list_length(append->subpaths);
}

}  // namespace

// Autovacuum never analyzes a partitioned table, so its statistics may be missing or years old. Its
// partitions' are fresh, but cannot say whether they share keys. The filters can.
double estimate_key_spread(PlannerInfo* root, const AppendPath* append, const Match& first,
                           std::span<const std::optional<Match>> matches, std::span<double> rates) {
  const bool lone = is_lone_lookup(root, append, first);
  KeySample sample;
  if (!lone && first.key.count == 1) {
    sample.draw(matches.size(), [&](size_t at) -> KeySample::Source {
      if (!matches[at]) return {};
      const IndexOptInfo* prefilter = matches[at]->prefilter;
      return {root->simple_rte_array[prefilter->rel->relid]->relid,
              static_cast<AttrNumber>(prefilter->indexkeys[0])};
    });
  }

  double probes = 0;
  double found = 0;
  std::ranges::fill(rates, 1);
  for (size_t at = 0; at < matches.size() && why_bypassed() == nullptr; ++at) {
    const std::optional<Match>& match = matches[at];
    if (!match) continue;
    Relation index = index_open(match->prefilter->indexoid, NoLock);
    if (Reader* reader = Reader::open(index, UINT64_MAX)) {
      rates[at] = reader->rate();
      for (const uint64_t hash : sample.hashes()) {
        ++probes;
        found += (reader->may_contain(hash) ? 1 : 0) - rates[at];
      }
    }
    index_close(index, NoLock);
  }

  std::optional<double> rows;
  for (int position = 0; position < first.key.count; ++position) {
    const std::optional<double> by_column = rows_per_value(root, append, first, position);
    if (by_column && (!rows || *by_column < *rows)) rows = by_column;
  }
  // With nothing to go by, promise no saving.
  if (!lone && !rows && probes == 0) return 1;
  const double by_statistics = rows.value_or(1) / static_cast<double>(matches.size());
  return std::min(1.0, std::max(by_statistics, found / std::max(probes, 1.0)));
}

}  // namespace hellpk::pg::prefilter

#include "pg/prefilter/lookup/key_frequency.h"

#include <algorithm>

#include "pg/base/catalog.h"
#include "pg/base/list.h"
#include "pg/base/relation_cache.h"
#include "pg/module.h"
#include "pg/prefilter/index/reader.h"
#include "pg/prefilter/lookup/key_sample.h"

namespace hellpk::pg::prefilter {
namespace {

// Pruning may have left few leaves to judge by. A later query that has many more judges again.
struct Estimate {
  KeyFrequency frequency;
  int leaves;
};

double rows_in(Oid table) {
  HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
  if (row == nullptr) return 0;
  const double rows = fields_of<Form_pg_class>(row)->reltuples;
  ReleaseSysCache(row);
  return rows;
}

// Takes the key's columns to be independent, as the planner does.
void add_partition(const Partition& partition, KeyFrequency& frequency) {
  frequency.known |= partition.unique;
  const double rows = rows_in(partition.oid);
  if (partition.unique || rows <= 0) return;
  double typical = rows;
  double most = rows;
  for (const AttrNumber column : partition.key.span()) {
    HeapTuple statistics = SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(partition.oid),
                                           Int16GetDatum(column), BoolGetDatum(false));
    if (statistics == nullptr) return;
    const auto* fields = fields_of<Form_pg_statistic>(statistics);
    const double distinct = fields->stadistinct * (fields->stadistinct < 0 ? -rows : 1);
    const double share = (1 - fields->stanullfrac) / std::max(distinct, 1.0);
    AttStatsSlot common;
    get_attstatsslot(&common, statistics, STATISTIC_KIND_MCV, InvalidOid, ATTSTATSSLOT_NUMBERS);
    typical *= share;
    most *= common.nnumbers > 0 ? common.numbers[0] : share;
    free_attstatsslot(&common);
    ReleaseSysCache(statistics);
  }
  frequency.known = true;
  frequency.rows = std::max(frequency.rows, typical);
  frequency.most_rows = std::max(frequency.most_rows, most);
}

// Partitions' statistics cannot say whether they share keys. Their filters can.
double count_sharing_partitions(const GlobalIndex& index, List* leaves) {
  if (index.key.count > 1) return 1;  // statistics hold no whole key
  KeySample sample;
  sample.draw(list_length(leaves), [&](size_t at) -> KeySample::Source {
    const Partition partition = Partition::of(list_nth_oid(leaves, static_cast<int>(at)), index);
    return {partition.oid, partition.key.numbers[0]};
  });
  if (sample.hashes().empty()) return 1;
  double found = 0;
  for (const Oid leaf : Each<Oid>(leaves)) {
    with_reader(Partition::of(leaf, index).filter, UINT64_MAX, [&](Reader* reader) {
      if (reader == nullptr) return;
      for (const uint64_t hash : sample.hashes()) {
        found += (reader->may_contain(hash) ? 1 : 0) - reader->rate();
      }
    });
  }
  return std::max(1.0, found / static_cast<double>(sample.hashes().size()));
}

}  // namespace

void install_key_frequency_cache() {
  RelationCache<Estimate>::install();
  CacheRegisterSyscacheCallback(
      STATRELATTINH, [](Datum, auto, uint32) { RelationCache<Estimate>::forget(InvalidOid); }, 0);
}

KeyFrequency estimate_key_frequency(const GlobalIndex& index, List* leaves) {
  const auto read = [&] {
    KeyFrequency frequency{false, 1, 1, count_sharing_partitions(index, leaves)};
    for (const Oid leaf : Each<Oid>(leaves)) add_partition(Partition::of(leaf, index), frequency);
    return Estimate{frequency, list_length(leaves)};
  };
  const Estimate known = RelationCache<Estimate>::get(index.oid, read);
  if (known.leaves >= list_length(leaves)) return known.frequency;
  RelationCache<Estimate>::forget(index.oid);
  return RelationCache<Estimate>::get(index.oid, read).frequency;
}

}  // namespace hellpk::pg::prefilter

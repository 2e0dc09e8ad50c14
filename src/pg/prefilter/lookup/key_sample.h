// Hashes of a few keys that some tables hold, from their own statistics.
#pragma once

#include <array>
#include <span>

#include "pg/base/callback.h"
#include "pg/prefilter/index/key_hash.h"

extern "C" {
#include <catalog/pg_statistic.h>
#include <utils/lsyscache.h>
#include <utils/syscache.h>
}

namespace hellpk::pg::prefilter {

class KeySample {
 public:
  struct Source {
    Oid table;  // InvalidOid if there is nothing to draw
    AttrNumber column;
  };

  void draw(size_t count, Callback<Source(size_t)> source_at) {
    for (size_t part = 0; part < kTables; ++part) {
      const size_t end = (part + 1) * count / kTables;
      for (size_t at = part * count / kTables; at < end; ++at) {
        if (draw_from(source_at(at))) break;
      }
    }
  }

  std::span<const uint64_t> hashes() const { return {hashes_.data(), count_}; }

 private:
  static constexpr size_t kTables = 4;
  static constexpr std::array kLists{STATISTIC_KIND_MCV, STATISTIC_KIND_HISTOGRAM};

  // Returns whether it found any key.
  bool draw_from(Source source) {
    HeapTuple statistics = SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(source.table),
                                           Int16GetDatum(source.column), BoolGetDatum(false));
    if (!HeapTupleIsValid(statistics)) return false;
    const size_t before = count_;
    for (const int kind : kLists) {
      AttStatsSlot list;
      if (!get_attstatsslot(&list, statistics, kind, InvalidOid, ATTSTATSSLOT_VALUES)) continue;
      const auto type = key_type_of(getBaseType(list.valuetype));
      if (type && list.nvalues > 0) {
        hashes_[count_++] = hash_key(*type, list.values[list.nvalues / 2]);
      }
      free_attstatsslot(&list);
    }
    ReleaseSysCache(statistics);
    return count_ > before;
  }

  std::array<uint64_t, kTables * kLists.size()> hashes_{};
  size_t count_ = 0;
};

}  // namespace hellpk::pg::prefilter

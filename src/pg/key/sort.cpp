// Sort support with abbreviated keys.
#include <xxhash.h>

#include "core/key/abbreviation.h"

#include "pg/key/datum.h"

extern "C" {
#include <lib/hyperloglog.h>
#include <utils/sortsupport.h>
}

namespace hellpk::pg {
namespace {

struct Abbreviator {
  Key pivot;  // the first key seen
  int64 count;
  bool proven;
  hyperLogLogState distinct;
};

int compare_keys(Datum a, Datum b, SortSupport) { return compare(key_of(a), key_of(b)); }

Datum abbreviate(Datum original, SortSupport support) {
  auto& state = *static_cast<Abbreviator*>(support->ssup_extra);
  if (state.count++ == 0) state.pivot = key_of(original);
  const uint64 abbreviation = key::abbreviate(key_of(original), state.pivot);
  if (!state.proven) {
    addHyperLogLog(&state.distinct, XXH3_64bits(&abbreviation, sizeof abbreviation));
  }
  return abbreviation;
}

// Each tie costs a second comparison, so a few large parents sort faster without abbreviations.
bool ties_too_often(int, SortSupport support) {
  constexpr int64 kKeysBeforeJudging = 10'000;
  constexpr double kMostKeysPerValue = 2'000;
  constexpr double kValuesThatProveIt = 100'000;

  auto& state = *static_cast<Abbreviator*>(support->ssup_extra);
  if (state.proven || state.count < kKeysBeforeJudging) return false;
  const double values = estimateHyperLogLog(&state.distinct);
  state.proven = values > kValuesThatProveIt;
  return !state.proven && values * kMostKeysPerValue < static_cast<double>(state.count);
}

}  // namespace

HELLPK_FUNCTION(hellpk_sortsupport) {
  static_assert(sizeof(Datum) == sizeof(uint64), "an abbreviation must fit a Datum");
  constexpr uint8 kRegisterBits = 10;

  auto* support = reinterpret_cast<SortSupport>(PG_GETARG_POINTER(0));
  support->comparator = compare_keys;
  if (!support->abbreviate) PG_RETURN_VOID();

  MemoryContext caller = MemoryContextSwitchTo(support->ssup_cxt);
  auto* state = static_cast<Abbreviator*>(palloc0(sizeof(Abbreviator)));
  initHyperLogLog(&state->distinct, kRegisterBits);
  MemoryContextSwitchTo(caller);

  support->ssup_extra = state;
  support->comparator = ssup_datum_unsigned_cmp;
  support->abbrev_converter = abbreviate;
  support->abbrev_abort = ties_too_often;
  support->abbrev_full_comparator = compare_keys;
  PG_RETURN_VOID();
}

}  // namespace hellpk::pg

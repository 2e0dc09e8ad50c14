// The key, or the array of keys, that a running query is looking up.
#pragma once

#include <cstdint>

#include "pg/prefilter/index/reader.h"
#include "pg/prefilter/lookup/conditions.h"

extern "C" {
#include <executor/executor.h>
}

namespace hellpk::pg::prefilter {

// Lives in zeroed memory. What evaluate() allocates lasts until the expression context is reset.
class LookupKey {
 public:
  // What a plan keeps beside the key's values: integers for the array's position, then each type.
  static List* describe(const Key& key);
  static bool has_array(const List* description) { return linitial_int(description) >= 0; }

  // Without an owner, the values may use only the context's external parameters.
  void init(ExprContext* context, PlanState* owner, List* values, const List* description);

  // Otherwise the first evaluate() does it.
  void compile();

  // Computes and hashes the key. NULLs equal nothing, and are left out.
  void evaluate() {
    MemoryContext outer = MemoryContextSwitchTo(context_->ecxt_per_tuple_memory);
    if (compiled_[0] == nullptr) compile();
    count_ = 1;
    for (int at = 0; at < key_.count; ++at) {
      values_[at] = ExecEvalExpr(compiled_[at], context_, &nulls_[at]);
      if (nulls_[at]) count_ = 0;
    }
    if (count_ > 0 && array_position_ >= 0) {
      hash_elements();
    } else if (count_ > 0) {
      hash_ = key_.hash(values_.data());
    }
    MemoryContextSwitchTo(outer);
  }

  int count() const { return count_; }
  std::span<const uint64_t> hashes() const { return {hashes_, static_cast<size_t>(count_)}; }

  // Sets `array` to the elements that the reader passes, or to all if there is no reader, and
  // returns how many those are. The array lasts until the next call.
  int select_elements(Reader* reader, ParamExecData& array);

 private:
  void hash_elements();

  ExprContext* context_;
  PlanState* owner_;
  List* expressions_;
  KeyTypes key_;
  int array_position_;
  std::array<ExprState*, kMaxColumns> compiled_;
  std::array<Datum, kMaxColumns> values_;
  std::array<bool, kMaxColumns> nulls_;
  int count_;
  uint64_t hash_;
  uint64_t* hashes_;

  Oid element_type_;
  int16 element_length_;
  bool element_by_value_;
  char element_alignment_;
  Datum* elements_;
  Datum* selected_;
  void* last_selection_;
};

}  // namespace hellpk::pg::prefilter

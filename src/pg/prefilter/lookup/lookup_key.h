// The value, or the array of values, that a gate is looking up.
#pragma once

#include <cstdint>

#include "pg/prefilter/index/key_hash.h"
#include "pg/prefilter/index/reader.h"

extern "C" {
#include <executor/executor.h>
}

namespace hellpk::pg::prefilter {

// Lives in zeroed memory. What evaluate() allocates lasts until the owner's next rescan.
class LookupKey {
 public:
  void init(PlanState* owner, Expr* expression, KeyType type, bool is_array);

  // Otherwise the first evaluate() does it.
  void compile();

  // Computes and hashes the key. NULLs equal nothing, and are left out.
  void evaluate() {
    ExprContext* context = owner_->ps_ExprContext;
    MemoryContext outer = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
    if (compiled_ == nullptr) compile();
    value_ = ExecEvalExpr(compiled_, context, &is_null_);
    count_ = is_null_ ? 0 : 1;
    if (!is_null_ && is_array_) {
      hash_elements();
    } else if (!is_null_) {
      hash_ = hash_key(type_, value_);
    }
    MemoryContextSwitchTo(outer);
  }

  int count() const { return count_; }
  std::span<const uint64_t> hashes() const { return {hashes_, static_cast<size_t>(count_)}; }

  // Sets `array` to the elements that the reader passes, or to all if there is no reader, and
  // returns how many those are.
  int select_elements(Reader* reader, ParamExecData& array);

 private:
  void hash_elements();

  PlanState* owner_;
  Expr* expression_;
  ExprState* compiled_;
  KeyType type_;
  bool is_array_;
  bool is_null_;
  int count_;
  Datum value_;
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

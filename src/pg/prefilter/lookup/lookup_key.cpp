#include "pg/prefilter/lookup/lookup_key.h"

extern "C" {
#include <miscadmin.h>
#include <utils/array.h>
#include <utils/lsyscache.h>
}

namespace hellpk::pg::prefilter {

void LookupKey::init(PlanState* owner, Expr* expression, KeyType type, bool is_array) {
  owner_ = owner;
  expression_ = expression;
  type_ = type;
  is_array_ = is_array;
  hashes_ = &hash_;
}

void LookupKey::compile() {
  MemoryContext outer = MemoryContextSwitchTo(owner_->state->es_query_cxt);
  compiled_ = ExecInitExpr(expression_, owner_);
  MemoryContextSwitchTo(outer);
}

void LookupKey::hash_elements() {
  ArrayType* array = DatumGetArrayTypeP(value_);
  value_ = PointerGetDatum(array);
  if (element_type_ != ARR_ELEMTYPE(array)) {
    element_type_ = ARR_ELEMTYPE(array);
    get_typlenbyvalalign(element_type_, &element_length_, &element_by_value_, &element_alignment_);
  }
  bool* nulls;
  int total;
  deconstruct_array(array, element_type_, element_length_, element_by_value_, element_alignment_,
                    &elements_, &nulls, &total);
  hashes_ = static_cast<uint64_t*>(palloc(total * sizeof(uint64_t)));
  selected_ = static_cast<Datum*>(palloc(total * sizeof(Datum)));
  last_selection_ = nullptr;
  count_ = 0;
  for (int at = 0; at < total; ++at) {
    if (nulls[at]) continue;
    elements_[count_] = elements_[at];
    hashes_[count_++] = hash_key(type_, elements_[at]);
  }
}

int LookupKey::select_elements(Reader* reader, ParamExecData& array) {
  array.value = value_;
  array.isnull = is_null_;
  if (reader == nullptr) return count_;

  int passed = 0;
  for (int at = 0; at < count_; ++at) {
    CHECK_FOR_INTERRUPTS();
    if (reader->may_contain(hashes_[at])) selected_[passed++] = elements_[at];
  }
  if (passed == 0 || passed == count_) return passed;

  // The scan that had the last selection has ended.
  if (last_selection_ != nullptr) pfree(last_selection_);
  MemoryContext outer = MemoryContextSwitchTo(owner_->ps_ExprContext->ecxt_per_tuple_memory);
  last_selection_ = construct_array(selected_, passed, element_type_, element_length_,
                                    element_by_value_, element_alignment_);
  MemoryContextSwitchTo(outer);
  array.value = PointerGetDatum(last_selection_);
  return passed;
}

}  // namespace hellpk::pg::prefilter

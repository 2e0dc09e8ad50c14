#include "pg/prefilter/lookup/lookup_key.h"

extern "C" {
#include <miscadmin.h>
#include <utils/array.h>
#include <utils/lsyscache.h>
}

namespace hellpk::pg::prefilter {

List* LookupKey::describe(const Key& key) {
  List* description = list_make1_int(key.array_position);
  for (const Equality& part : key.span()) {
    description = lappend_int(description, static_cast<int>(part.type));
  }
  return description;
}

void LookupKey::init(ExprContext* context, PlanState* owner, List* values,
                     const List* description) {
  context_ = context;
  owner_ = owner;
  expressions_ = values;
  array_position_ = linitial_int(description);
  key_.count = list_length(values);
  for (int at = 0; at < key_.count; ++at) {
    key_.types[at] = static_cast<KeyType>(list_nth_int(description, at + 1));
  }
  hashes_ = &hash_;
}

void LookupKey::compile() {
  MemoryContext outer = MemoryContextSwitchTo(context_->ecxt_per_query_memory);
  for (int at = 0; at < key_.count; ++at) {
    auto* value = static_cast<Expr*>(list_nth(expressions_, at));
    compiled_[at] = owner_ != nullptr
                        ? ExecInitExpr(value, owner_)
                        : ExecInitExprWithParams(value, context_->ecxt_param_list_info);
  }
  MemoryContextSwitchTo(outer);
}

void LookupKey::hash_elements() {
  ArrayType* array = DatumGetArrayTypeP(values_[array_position_]);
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
    values_[array_position_] = elements_[at];
    hashes_[count_++] = key_.hash(values_.data());
  }
  values_[array_position_] = PointerGetDatum(array);
}

int LookupKey::select_elements(Reader* reader, ParamExecData& array) {
  array.value = values_[array_position_];
  array.isnull = nulls_[array_position_];
  if (reader == nullptr) return count_;

  int passed = 0;
  for (int at = 0; at < count_; ++at) {
    CHECK_FOR_INTERRUPTS();
    if (reader->may_contain(hashes_[at])) selected_[passed++] = elements_[at];
  }
  if (passed == 0 || passed == count_) return passed;

  // The scan that had the last selection has ended.
  if (last_selection_ != nullptr) pfree(last_selection_);
  MemoryContext outer = MemoryContextSwitchTo(context_->ecxt_per_tuple_memory);
  last_selection_ = construct_array(selected_, passed, element_type_, element_length_,
                                    element_by_value_, element_alignment_);
  MemoryContextSwitchTo(outer);
  array.value = PointerGetDatum(last_selection_);
  return passed;
}

}  // namespace hellpk::pg::prefilter

// Turns the text of an aggregate call into the functions that a tree can fold it with.
#pragma once

#include "pg/tree/stored_value.h"

extern "C" {
#include <nodes/execnodes.h>
}

namespace hellpk::pg::tree {

// A call frame ready for one of an aggregate's support functions; null if it has no such function.
using SupportCall = FunctionCallInfo;

struct Monoid {
  const char* name;
  const char* text;
  Oid result_type;
  List* arguments;    // ExprState
  ExprState* filter;  // may be null
  ValueLayout state;
  NullableDatum neutral;
  SupportCall transition;
  SupportCall combine;
  SupportCall serialize;
  SupportCall deserialize;
  SupportCall finalize;
};

// Resolves names under the current search path. Raises an error with the reason if the text is
// not one call of an aggregate that can be stored and combined.
Aggref* parse_aggregate_call(Relation table, const char* name, const char* text);

// The call's text, in a form that parses alike under pin_text_settings() anywhere.
char* portable_text_of(Aggref* call, Relation table);

// Appends to `facts` whatever would make stored states outdated by changing.
Monoid compile_monoid(Relation table, const char* name, const char* text, ByteBuffer& facts);

[[noreturn]] void refuse_aggregate(const char* name, const char* reason);

}  // namespace hellpk::pg::tree

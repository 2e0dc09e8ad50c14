// Turns the text of an aggregate call into the functions that a tree can compute it with.
#pragma once

#include "pg/tree/bindings.h"
#include "pg/tree/stamp.h"

extern "C" {
#include <nodes/execnodes.h>
}

namespace hellpk::pg::tree {

// A call frame ready for one of an aggregate's support functions; null if it has no such function.
using SupportCall = FunctionCallInfo;

struct Monoid {
  const char* name;
  Aggref* call;
  Bitmapset* columns;  // that it reads, numbered as by pull_varattnos()
  List* arguments;     // ExprState
  ExprState* filter;   // may be null
  Oid state_type;
  ValueLayout state;
  const char* neutral_text;  // may be null
  NullableDatum neutral;
  SupportCall transition;
  SupportCall combine;
  SupportCall serialize;
  SupportCall deserialize;
  SupportCall finalize;
};

// Resolves names under the current search path. Raises an error with the reason if the text is
// not one call of an aggregate that can be stored and combined.
Aggref* parse_aggregate_call(Relation table, const char* name, const char* text,
                             const Bindings* bindings = nullptr);

// The call's text, in a form that parses alike under with_text_settings() anywhere.
char* portable_text_of(Aggref* call, Relation table);

// Finds the functions, and notes whatever would make stored states outdated by changing. It runs
// none of them, so the call's bindings can still be checked.
Monoid describe_monoid(const char* name, Aggref* call, StampMaker& stamp);

// Makes it ready to aggregate rows, which may run its functions.
void prepare_monoid(Monoid& monoid, Relation table);

[[noreturn]] void refuse_aggregate(const char* name, const char* reason);

}  // namespace hellpk::pg::tree

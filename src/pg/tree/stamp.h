// A hash of everything in the catalogs that would make a stored tree untrue by changing.
#pragma once

#include "pg/tree/stored_value.h"

extern "C" {
#include <access/htup.h>
#include <access/transam.h>
#include <nodes/pg_list.h>
}

namespace hellpk::pg::tree {

struct Stamp {
  uint64 whole = 0;
  uint64 without_environment = 0;  // as 0.1.0 made it
};

// The environment is the code that can change while the definitions that use it stay as they are:
// collation libraries, and other extensions.
class StampMaker {
 public:
  void note_collation(Oid collation);
  // The collations that the type's own comparison uses, for a field or a range's bounds.
  void note_inner_collations(Oid type);
  void note_extension_of(Oid catalog, Oid object);
  void note_send_function(Oid type);

  bool has_collations() const { return collations_ != NIL; }
  Stamp finish();

  ByteBuffer definitions;

 private:
  void note_environment_row(Oid catalog, HeapTuple row);

  ByteBuffer environment_;
  List* collations_ = NIL;
};

// XMLELEMENT and XMLFOREST pass for immutable, but print values by the session's time zone and
// other settings, which no stamp can cover.
bool prints_values_as_xml(Node* expression, void* = nullptr);

}  // namespace hellpk::pg::tree

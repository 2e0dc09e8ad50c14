// Keeps the names in a tree's aggregates meaning what they meant when it was created.
//
// Aggregates are stored as text, so that a dump carries them, and run as the table's owner. Anyone
// who may create in a schema can add a closer overload there, or take over a name that has come
// free. The trigger therefore also lists each function, operator and type, with its owner.
#pragma once

#include <span>

#include "pg/base/server.h"

extern "C" {
#include <catalog/objectaddress.h>
#include <utils/relcache.h>
}

namespace hellpk::pg::tree {

// The objects (ObjectAddress*) that an expression's text names, built-in ones aside.
List* objects_named_in(Node* expression);

// Their list, as a trigger's argument.
char* describe_bindings(const List* objects);

class Bindings {
 public:
  // `description` is null if the trigger lists nothing, as in 0.1.0. Then the only objects allowed
  // are those whose owners have the rights of the table's owner anyway.
  Bindings(Relation table, const char* description, bool is_for_owner);

  // Parsing a literal runs the checks of any domain within its type, so this comes before that.
  void check_literals(const char* aggregate, Node* raw_expression) const;

  void check(const char* aggregate, Node* expression) const;

 private:
  bool allows(const ObjectAddress& object) const;
  void require(const char* aggregate, const ObjectAddress& object) const;

  Oid table_;
  Oid table_owner_;
  bool is_for_owner_;        // whether the caller has the owner's rights
  std::span<Datum> listed_;  // text: an object, its owner, the next object, and so on
};

}  // namespace hellpk::pg::tree

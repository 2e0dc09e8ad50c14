// A SELECT from one table, put together from parse nodes. SQL text would look up the table, its
// operators and our functions by name, and whoever owns a schema decides what a name means there.
#pragma once

#include "pg/base/callback.h"
#include "pg/table/primary_key.h"

extern "C" {
#include <executor/tuptable.h>
#include <parser/parse_node.h>
}

namespace hellpk::pg {

template <typename T>
Node* as_node(T* node) {
  return reinterpret_cast<Node*>(node);
}

// Raises an error if there is no such column.
AttrNumber column_number(Oid table, const char* column);

// The raw parse tree of text that must be one SQL expression. It looks up no name.
Node* parse_expression(const char* text);

// A call of the range_fingerprint in the extension's schema, whatever overloads stand beside it.
Aggref* make_fingerprint_call(ParseState* parser, List* arguments, int location = -1);

class TableQuery {
 public:
  // Reads the table, which must be locked, with its partitions and children. Privileges and row
  // security apply as they do to `reader`, or else to the current role.
  explicit TableQuery(Oid table, Oid reader = InvalidOid);

  Node* column(AttrNumber number) const;
  Node* fingerprint_of_rows();

  // Each appends a column to the result.
  void select(Node* value);
  void select_and_sort_by(Node* value);
  void select_and_group_by(Node* value);

  // The user's own SQL condition, which may use the table's bare name.
  void where(const char* condition);
  void where_key_in(const KeyRange& range);
  void having_several_rows();

  enum class Workers : bool { kNone, kAllowed };

  // Runs it once, under the active snapshot. A row is valid, with all its values, during the visit.
  void run(Workers workers, Callback<void(TupleTableSlot*)> visit);

 private:
  SortGroupClause* select_for_ordering(Node* value);
  Node* compare(AttrNumber number, int strategy, Datum bound) const;
  void add_bound(KeyPrefix bound, int strict, int weak, int last);

  Oid table_;
  ParseState* parser_;
  Query* query_;
  List* conditions_ = NIL;
};

}  // namespace hellpk::pg

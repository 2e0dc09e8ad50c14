// The rows that running statements have added to prefilters of tables with a unique key.
//
// Each row's trigger checks that row. These lists only let the first trigger of a statement check
// all of its rows at once, which is much cheaper. A row that is missing here is checked on its own.
#pragma once

#include <span>

#include "pg/base/callback.h"
#include "pg/base/server.h"

extern "C" {
#include <nodes/execnodes.h>
}

namespace hellpk::pg::prefilter {

struct NewRows {
  // The command that wrote a row.
  struct Command {
    TransactionId transaction;
    CommandId number;

    bool operator==(const Command&) const = default;
  };

  MemoryContext
      statement;  // the list lives in it, as does the FmgrInfo of the statement's triggers
  Oid table;
  Oid filter;
  ItemPointerData* addresses;
  size_t count;
  size_t capacity;
  // Once checked: for which global index, after which command, and how many. Those are sorted.
  Oid checked_index;
  Command checked_after;
  size_t checked_count;

  // Called for each entry that a prefilter gets.
  static void note(Relation table, Relation filter, IndexInfo* info, ItemPointerData address);

  static void for_each(MemoryContext statement, Callback<void(NewRows&)> visit);

  std::span<ItemPointerData> sort();
  bool has_checked(Oid index, Command command, ItemPointerData address) const;
};

}  // namespace hellpk::pg::prefilter

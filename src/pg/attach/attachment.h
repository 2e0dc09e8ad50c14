// What a table's CHECK constraints and trigger say about its key. They are the only record of an
// attachment, so renames, dumps and partitions need no care. This is their only reader.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "core/key/ancestry.h"

#include "pg/key/datum.h"
#include "pg/placement/layout.h"

extern "C" {
#include <utils/relcache.h>
}

namespace hellpk::pg {

using key::Kinship;

// A validated constraint, and when its catalog row was last written: at or after its validation.
struct Guarantee {
  Oid constraint;  // none for a NOT NULL before 18, which only pg_attribute records
  TransactionId transaction;
  CommandId command;  // known only within that transaction
};

// One CHECK of the form hellpk_check_parent(key, column) or hellpk_check_family(key, column), the
// column perhaps inside hellpk_from_key(); or the same with their uuid twins.
struct Link {
  Format format;
  Kinship kinship;
  AttrNumber key;
  AttrNumber column;  // none in a table of roots
  Oid foreign_type;   // int2, int4, int8, uuid or text; none when the column holds keys
  bool made_by_attach;

  // Whether every row obeys it, and if so the CHECK and the key's NOT NULL that say so.
  bool holds;
  std::array<Guarantee, 2> guarantees;

  // For building a range's conditions, and matching them to an index.
  Oid key_type, btree_family;
  Oid at_least, at_most;      // operators
  Oid from_key, first, last;  // functions

  // The key that a value is or stands for. `type` is the column's, or another integer type.
  Key relative(Datum value, Oid type) const;
  key::Range range_for(Datum value, Oid type) const {
    return range_of(format, kinship, relative(value, type));
  }
};

// The constraints that attach makes, which it knows by their names.
enum CheckRole { kParentCheck, kFamilyCheck, kTimeCheck };
inline constexpr std::array kCheckNames{"hellpk_parent", "hellpk_family", "hellpk_time"};

// kCheckNames.size() for any other name.
inline size_t role_of(std::string_view constraint) {
  return std::ranges::find(kCheckNames, constraint) - kCheckNames.begin();
}

struct NamedCheck {
  AttrNumber key;  // none if there is no such constraint
  AttrNumber column;
  bool validated;
  bool understood;  // a change of a column's type can rewrite a CHECK into another form
};

// Known by its function, since users rename triggers to change the order in which they fire.
struct InsertTrigger {
  NameData name;
  bool inherited;
  int32 domain;
  bool placement;
  int fillfactor;  // the one that attach set, or 0
};

struct Attachment {
  static constexpr size_t kMostLinks = 6;

  std::array<Link, kMostLinks> link_storage;
  size_t link_count;
  std::array<NamedCheck, kCheckNames.size()> checks;
  std::optional<InsertTrigger> trigger;
  Layout layout;

  std::span<const Link> links() const { return {link_storage.data(), link_count}; }

  const Link* attached_link(Kinship kinship) const {
    for (const Link& link : links()) {
      if (link.made_by_attach && link.kinship == kinship) return &link;
    }
    return nullptr;
  }
};

// Of a row of pg_constraint.
Node* expression_of_check(HeapTuple row);

// From the catalogs alone, so it takes no lock on the table. No link holds, and there is no layout.
Attachment read_attachment(Oid table);

// All of it, cached. A copy, since an invalidation may arrive at any time.
// Requires a lock on the table; takes none on any other.
Attachment attachment_of(Relation table);

}  // namespace hellpk::pg

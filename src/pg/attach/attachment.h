// What a table's CHECK constraints say about its key. They are the only record of an attachment,
// so renames, dumps and partitions need no care.
#pragma once

#include <array>
#include <span>

#include "core/key/ancestry.h"

#include "pg/key/datum.h"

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
// column perhaps inside hellpk_from_key().
struct Link {
  Kinship kinship;
  AttrNumber key;
  AttrNumber column;  // none in a table of roots
  Oid foreign_type;   // int2, int4, int8, uuid or text; none when the column holds keys
  bool made_by_attach;

  // Whether every row obeys it, and if so the CHECK and the key's NOT NULL that say so.
  bool holds;
  std::array<Guarantee, 2> guarantees;
};

// The extension's objects that expressions and index matching need.
struct KeyCatalog {
  Oid type;
  Oid btree_family;
  Oid at_least;
  Oid at_most;
  Oid from_int8, from_uuid, from_text;
  Oid trigger;
  Oid first_child, last_child, first_in_family, last_in_family;
};

struct Attachment {
  static constexpr size_t kMostLinks = 6;

  KeyCatalog catalog;
  std::array<Link, kMostLinks> link_storage;
  size_t link_count;
  AttrNumber time_column;
  Oid time_type;
  Oid key_index;   // a B-tree that begins with the attached key, if there is one
  int fillfactor;  // for a partition that has none of its own, the one that attach was given

  std::span<const Link> links() const { return {link_storage.data(), link_count}; }

  // What the fillfactor keeps free on each page.
  size_t reserved_space() const { return BLCKSZ * (100 - fillfactor) / 100; }

  const Link* attached_link(Kinship kinship) const {
    for (const Link& link : links()) {
      if (link.made_by_attach && link.kinship == kinship) return &link;
    }
    return nullptr;
  }
};

// Cached. The table must be locked, and no other is.
// A copy, since an invalidation may arrive at any time.
Attachment attachment_of(Relation table);

// The key that a value of the link's column is or stands for.
Key relative_key(Datum value, Oid foreign_type);

}  // namespace hellpk::pg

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

// When a catalog row was written.
struct Moment {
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

  // Whether every row obeys it, and when its CHECK and its key's NOT NULL were validated.
  bool holds;
  std::array<Moment, 2> holds_since;
};

// The extension's objects that expressions and index matching need.
struct KeyCatalog {
  Oid type;
  Oid btree_family;
  Oid at_least;
  Oid at_most;
  Oid from_int8, from_uuid, from_text;
  Oid first_child, last_child, first_in_family, last_in_family;
};

struct Attachment {
  static constexpr size_t kMostLinks = 6;

  KeyCatalog catalog;
  std::array<Link, kMostLinks> link_storage;
  size_t link_count;
  AttrNumber time_column;
  Oid time_type;
  Oid key_index;            // a B-tree that begins with the attached key, if there is one
  bool partitioned_by_key;  // the table is a partition that rows reach by their key

  std::span<const Link> links() const { return {link_storage.data(), link_count}; }

  const Link* attached_link(Kinship kinship) const {
    for (const Link& link : links()) {
      if (link.made_by_attach && link.kinship == kinship) return &link;
    }
    return nullptr;
  }
};

// Cached. The table must be locked. A copy, since an invalidation may arrive at any time.
Attachment attachment_of(Relation table);

// The key that a value of the link's column is or stands for.
Key relative_key(Datum value, Oid foreign_type);

}  // namespace hellpk::pg

// SQL about single values: which of them count as equal, and how they are hashed and shown.
//
// Every expression here means the same under any search path that begins with pg_catalog, and uses
// no cast or domain check that a type's owner could have written. It needs pinned_settings().
#pragma once

#include "cli/catalog/types.h"
#include "cli/db/databases.h"

namespace hellpk::cli {

// Settles how each side's values are read. False if they cannot be compared.
bool match_types(const Databases& databases, Type& source, Type& target);

// Whether the extension's row encoding tells the same values apart as the expressions below.
bool suits_extension(const Databases& databases, const Type& type);
// Whether its own text is equal just when the values are.
bool has_exact_text(const Type& type);

// A value whose text reads back, on the other side too, as an equal one.
std::string copied_value(const Type& type, const std::string& value);
std::string copied_text(const Type& type, const std::string& value);
// A text, of collation "C", that is equal on both sides just when the values are.
std::string compared_text(const Type& type, const std::string& value,
                          bool names_need_schemas = false);

// A value reduced to a type that a built-in hash function takes in whole. Those functions follow =,
// or less: they take 1.0 for 1.00, fold a bigint to 32 bits, and hash an enum's OID.
struct Canonical {
  enum Form { kInt4, kInt8, kUuid, kText, kBytes };

  Form form;
  std::string sql;  // NULL just when the value is
};

Canonical canonical(const Type& type, const std::string& value, bool names_need_schemas);

}  // namespace hellpk::cli

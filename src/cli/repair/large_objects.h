// Copies large objects, which no logical replication carries.
#pragma once

#include "cli/compare/difference.h"
#include "cli/compare/plan.h"

namespace hellpk::cli {

// Nothing ties a large object to a row but a column of type oid. If such a column lies outside what
// was repaired, SOURCE's objects may be withheld with it, and TARGET's may be its own. This names
// one.
std::optional<std::string> reference_outside(const Databases& databases,
                                             const std::vector<TablePair>& repaired);

using LargeObjects = std::array<std::vector<std::string>, 3>;  // their OIDs, by Kind

// Removes those that the roles lack the rights to repair. Returns a line for each such right.
std::vector<std::string> remove_forbidden(const Databases& databases, LargeObjects& objects);

// These commit in batches, each object whole. Neither connection may be in a transaction.
void delete_large_objects(Connection& target, const std::vector<std::string>& oids);
// A new object gets its owner and grants, for those roles that TARGET has.
void copy_large_objects(const Databases& databases, const std::vector<std::string>& oids,
                        bool are_new);

}  // namespace hellpk::cli

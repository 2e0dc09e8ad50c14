// Compares a table by listing every key, with its row's digest, on both sides. It is slower than
// the protocol, and serves where the extension's hashes would not do: see Databases::as_bytes().
#pragma once

#include <functional>

#include "cli/compare/difference.h"
#include "cli/compare/plan.h"

namespace hellpk::cli {

// Hands over the differences in batches, in the order of their keys' text. Returns each side's
// number of rows.
Both<int64_t> compare_by_listing(const Databases& databases, const TablePair& pair,
                                 const std::function<void(const Differences&)>& consume);

}  // namespace hellpk::cli

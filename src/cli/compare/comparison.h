// Compares tables under one snapshot on each side.
#pragma once

#include "cli/compare/methods.h"

namespace hellpk::cli {

// Begins a read-only transaction on each side, whose next query takes its snapshot.
void begin_reading(const Databases& databases, const std::vector<TablePair>& pairs);
// After an error: goes on under the same snapshots.
void resume_reading(const Databases& databases);
void end_reading(const Databases& databases);

// Hands over the differences in batches, in key order; `consume` may query the databases.
// Returns, for the summary, how many rows each side has and how it read them.
std::string compare(const Databases& databases, const TablePair& pair,
                    const CompareOptions& options, const Consumer& consume);

// Notes the outcome for one table, with whatever qualifies it.
void summarize(const TablePair& pair, const Tally& tally, const std::string& reading);

}  // namespace hellpk::cli

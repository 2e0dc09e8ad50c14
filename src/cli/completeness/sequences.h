// Finds the sequences in TARGET that could hand out a value which SOURCE's already has.
#pragma once

#include "cli/completeness/finding.h"
#include "cli/completeness/inventory.h"

namespace hellpk::cli {

// One of TARGET's sequences.
struct SequenceBehind {
  std::string name;  // quoted
  std::string oid;
  int64_t increment = 1;
  // For setval(). They put it past SOURCE's, on a value that it could have reached by itself.
  int64_t last_value = 0;
  bool is_called = true;
  std::vector<std::string> tables;  // the OIDs of those that own it, or use it in a default
  Finding finding;
};

struct SequenceOutcome : Outcome {
  // Each has its finding too. One whose bounds keep it from passing SOURCE's is not among them.
  std::vector<SequenceBehind> behind;
  std::vector<std::string> unlogged;  // on a standby, and so skipped
  std::vector<std::string> excluded;  // with the tables that own them
};

// Neither connection may be in a transaction.
SequenceOutcome compare_sequences(const Databases& databases, const Inventory& inventory,
                                  const Standby& standby = {});

}  // namespace hellpk::cli

// The plan node that starts only those scans whose prefilter may hold the key.
//
// Its one custom plan is a scan, or an Append of scans whose work the gate does itself. Each scan
// is a "member". custom_exprs holds the key's columns, and custom_private the lists that GateField
// numbers.
#pragma once

#include <cstdint>

#include "pg/base/server.h"

extern "C" {
#include <nodes/extensible.h>
}

namespace hellpk::pg::prefilter {

inline constexpr char kGateName[] = "Prefilter";

enum GateField : uint8_t {
  // See LookupKey::describe().
  kGateKey,
  // For each member, its prefilter's OID, or InvalidOid if it is always to be run.
  kGateIndexes,
  // For each member, the position of the index qualification that takes the array of keys, or -1.
  kGateArrayQuals,
  // The functions that the members' expressions call. InvalidOid stands for a domain's checks.
  kGateFunctions,
  // The executor parameter through which members get the array's passing elements, as an Integer.
  kGateArrayParam,
};

extern const CustomScanMethods kGateMethods;

}  // namespace hellpk::pg::prefilter

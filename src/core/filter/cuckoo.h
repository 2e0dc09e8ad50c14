// The cuckoo filter: a key's fingerprint lies in one of two four-slot buckets, both on the first
// page of its group. The group's other pages hold each slot's row address, by which it is deleted.
//
// Every row has its own entry, even when fingerprints agree. When the rows of one key outgrow its
// buckets, they are replaced by one pinned entry, which has no address and is never deleted.
#pragma once

#include "core/filter/kind.h"

namespace hellpk::filter::cuckoo {

extern const Kind kKind;

}  // namespace hellpk::filter::cuckoo

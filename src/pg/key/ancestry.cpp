// The CHECK functions, and the key ranges that they prove.
#include "core/key/ancestry.h"

#include "pg/key/datum.h"

namespace hellpk::pg {
namespace {

using key::Kinship;

bool is_misplaced(FunctionCallInfo fcinfo, Kinship kinship) {
  return !PG_ARGISNULL(0) && !PG_ARGISNULL(1) &&
         !range_of(kinship, PG_GETARG_KEY(1)).contains(PG_GETARG_KEY(0));
}

key::Range range_of_argument(FunctionCallInfo fcinfo, Kinship kinship) {
  return range_of(kinship, PG_GETARG_KEY(0));
}

}  // namespace

// The messages show no value, since a role may update a row that it cannot read.

HELLPK_FUNCTION(hellpk_check_parent) {
  if (is_misplaced(fcinfo, Kinship::kParent)) {
    ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION), errmsg("key was not made for this parent"),
            errdetail("A key's first 56 bits follow from its parent, so a row cannot change "
                      "parents and keep its key."),
            errhint("Insert the key as NULL, or make it with hellpk_new(parent). A parent that is "
                    "not a hellpk goes through hellpk_from_key()."));
  }
  PG_RETURN_BOOL(true);
}

HELLPK_FUNCTION(hellpk_check_family) {
  if (is_misplaced(fcinfo, Kinship::kFamily)) {
    ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION), errmsg("key was not made for this family"),
            errdetail("A root and all its descendants share their first 24 bits."),
            errhint("Check that the row's parent belongs to the family that the row names."));
  }
  PG_RETURN_BOOL(true);
}

HELLPK_FUNCTION(hellpk_stamped_by) { PG_RETURN_BOOL(true); }

HELLPK_FUNCTION(hellpk_first_child) {
  return key_datum(range_of_argument(fcinfo, Kinship::kParent).first);
}
HELLPK_FUNCTION(hellpk_last_child) {
  return key_datum(range_of_argument(fcinfo, Kinship::kParent).last);
}
HELLPK_FUNCTION(hellpk_first_in_family) {
  return key_datum(range_of_argument(fcinfo, Kinship::kFamily).first);
}
HELLPK_FUNCTION(hellpk_last_in_family) {
  return key_datum(range_of_argument(fcinfo, Kinship::kFamily).last);
}

}  // namespace hellpk::pg

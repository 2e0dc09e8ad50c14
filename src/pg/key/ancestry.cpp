// The CHECK functions, and the key ranges that they prove.
#include "core/key/ancestry.h"

#include "pg/key/datum.h"

namespace hellpk::pg {
namespace {

using key::Kinship;

// The messages show no value, since a role may update a row that it cannot read.
[[noreturn]] void refuse(Format format, Kinship kinship, const Key& key) {
  if (!key.is_of(format)) {
    ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION), errmsg("key is not a version 8 UUID"),
            errdetail("An attached table takes only keys that hellpk made."),
            errhint("Let the server make the key: leave it out of the INSERT. For keys that are "
                    "made elsewhere, use hellpk_cluster() instead of hellpk_attach()."));
  }
  if (kinship == Kinship::kFamily) {
    ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION), errmsg("key was not made for this family"),
            errdetail("A root and all its descendants share their first 24 bits."),
            errhint("Check that the row's parent belongs to the family that the row names."));
  }
  const bool uuid = format == Format::kUuid;
  ereport(
      ERROR, errcode(ERRCODE_CHECK_VIOLATION), errmsg("key was not made for this parent"),
      errdetail("A key's first %d bits follow from its parent, so a row cannot change "
                "parents and keep its key.",
                prefix_bits(format)),
      errhint(
          "In an INSERT, leave the key NULL. In an UPDATE, set it to %s(parent). A parent that is "
          "not a %s goes through %s_from_key().",
          uuid ? "hellpk_uuid" : "hellpk_new", uuid ? "uuid" : "hellpk",
          uuid ? "hellpk_uuid" : "hellpk"));
}

template <Kinship kKinship>
Datum check(FunctionCallInfo fcinfo, Format format) {
  if (!PG_ARGISNULL(0) && !fits(format, kKinship, PG_GETARG_KEY(0), PG_GETARG_KEY_OR_NULL(1)))
    refuse(format, kKinship, PG_GETARG_KEY(0));
  PG_RETURN_BOOL(true);
}

template <Kinship kKinship>
Datum first(FunctionCallInfo fcinfo, Format format) {
  return key_datum(range_of(format, kKinship, PG_GETARG_KEY(0)).first);
}

template <Kinship kKinship>
Datum last(FunctionCallInfo fcinfo, Format format) {
  return key_datum(range_of(format, kKinship, PG_GETARG_KEY(0)).last);
}

}  // namespace

HELLPK_TWINS(check_parent, check<Kinship::kParent>)
HELLPK_TWINS(check_family, check<Kinship::kFamily>)
HELLPK_TWINS(first_child, first<Kinship::kParent>)
HELLPK_TWINS(last_child, last<Kinship::kParent>)
HELLPK_TWINS(first_in_family, first<Kinship::kFamily>)
HELLPK_TWINS(last_in_family, last<Kinship::kFamily>)

HELLPK_FUNCTION(hellpk_stamped_by) { PG_RETURN_BOOL(true); }

}  // namespace hellpk::pg

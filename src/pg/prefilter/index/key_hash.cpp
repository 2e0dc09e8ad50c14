#include "pg/prefilter/index/key_hash.h"
#include "pg/base/own_objects.h"

extern "C" {
#include <access/transam.h>
#include <catalog/pg_type.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
}

namespace hellpk::pg::prefilter {
namespace {

bool is_integer(KeyType type) { return type <= KeyType::kInt8; }

void require_supported_column(Relation index, int position) {
  if (index->rd_index->indkey.values[position] == InvalidAttrNumber) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("a prefilter cannot index an expression"),
            errhint("Index a stored generated column instead."));
  }
  const Oid type = index->rd_opcintype[position];
  if (!key_type_of(type)) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("a prefilter cannot index type %s", format_type_be(type)));
  }
  const Oid collation = index->rd_indcollation[position];
  if (OidIsValid(collation) && !get_collation_isdeterministic(collation)) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("a prefilter cannot use nondeterministic collation \"%s\"",
                   get_collation_name(collation)),
            errdetail("It compares bytes, and under this collation different bytes can be equal."));
  }
}

}  // namespace

std::optional<KeyType> key_type_of(Oid type) {
  switch (type) {
    case INT2OID:
      return KeyType::kInt2;
    case INT4OID:
      return KeyType::kInt4;
    case INT8OID:
      return KeyType::kInt8;
    case UUIDOID:
      return KeyType::kSixteenBytes;
    case TEXTOID:
    case VARCHAROID:
      return KeyType::kText;
    case BYTEAOID:
      return KeyType::kBytea;
    default:
      return type == own_objects().key_type ? std::optional(KeyType::kSixteenBytes) : std::nullopt;
  }
}

void require_supported_key(Relation index) {
  if (index->rd_index->indnatts > kMaxColumns) {
    ereport(ERROR, errcode(ERRCODE_TOO_MANY_COLUMNS),
            errmsg("a prefilter cannot have more than %d columns", kMaxColumns));
  }
  for (int at = 0; at < index->rd_index->indnatts; ++at) require_supported_column(index, at);
}

KeyTypes KeyTypes::of(Relation index) {
  KeyTypes key{index->rd_index->indnatts, {}};
  for (int at = 0; at < key.count; ++at) {
    const Oid type = index->rd_opcintype[at];
    key.types[at] = type >= FirstNormalObjectId ? KeyType::kSixteenBytes : *key_type_of(type);
  }
  return key;
}

bool hash_alike(KeyType left, KeyType right) {
  return left == right || (is_integer(left) && is_integer(right));
}

uint64_t hash_varlena(Datum value) {
  varlena* plain = PG_DETOAST_DATUM_PACKED(value);
  const uint64_t hash = filter::hash_bytes(VARDATA_ANY(plain), VARSIZE_ANY_EXHDR(plain));
  if (PointerGetDatum(plain) != value) pfree(plain);
  return hash;
}

}  // namespace hellpk::pg::prefilter

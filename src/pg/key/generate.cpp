#include <algorithm>
#include <charconv>
#include <string_view>

#include "core/key/ancestry.h"
#include "core/key/generator.h"
#include "core/key/tick.h"

#include "pg/key/generate.h"

extern "C" {
#include <catalog/pg_conversion.h>
#include <catalog/pg_namespace.h>
#include <catalog/pg_type.h>
#include <mb/pg_wchar.h>
#include <miscadmin.h>
#include <utils/builtins.h>
#include <utils/timestamp.h>
}

namespace hellpk::pg {
namespace {

char* tick_to_text(uint64_t tick) {
  return pstrdup(timestamptz_to_str(key::start_of_tick(tick) - kUnixTimeOfServerEpoch));
}

uint64_t checked_tick(TimestampTz time) {
  if (TIMESTAMP_IS_NOBEGIN(time)) return key::kUnknownTick;
  // Clamped, since the server's latest times overflow as Unix time.
  const auto tick = key::tick_at(Min(time, INT64_MAX / 2) + kUnixTimeOfServerEpoch);
  if (!tick) {
    ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
            errmsg("time \"%s\" is out of range for a key", timestamptz_to_str(time)),
            errdetail("A key holds times from %s until %s.", tick_to_text(key::kUnknownTick + 1),
                      tick_to_text(key::kLastTick + 1)),
            errhint("Use '-infinity' for a key whose time is unknown."));
  }
  return *tick;
}

uint64_t checked_domain(int32 domain) {
  if (domain < 0 || domain >= 1 << key::kDomainBits) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("domain %d is out of range", domain),
            errdetail("A domain is one hexadecimal digit, from 0 to 15."));
  }
  return domain;
}

key::Generator& process_generator() {
  static constinit key::Generator generator;
  // Seeded per process, so that nothing inherited over fork() is used.
  static int seeded_for = 0;
  if (unlikely(seeded_for != MyProcPid)) {
    key::Generator::Secret secret;
    if (!pg_strong_random(secret.data(), sizeof secret)) {
      ereport(ERROR, errcode(ERRCODE_INTERNAL_ERROR), errmsg("could not generate random values"));
    }
    generator = key::Generator(secret);
    seeded_for = MyProcPid;
  }
  if (unlikely(generator.exhausted())) {
    ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
            errmsg("this connection has made as many keys as one can (2^39)"),
            errhint("Open a new connection."));
  }
  return generator;
}

void warn_once_of_window_end() {
  static bool warned = false;
  if (warned) return;
  warned = true;
  ereport(WARNING, errmsg("hellpk keys run out of time on %s", tick_to_text(key::kLastTick + 1)),
          errdetail("No key can be stamped with a later time."));
}

Key root_for_integer(Format format, int64 value, uint64_t domain) {
  char digits[MAXINT8LEN];
  char* end = std::to_chars(digits, digits + sizeof digits, value).ptr;
  return from_foreign_key(format, {digits, end}, domain);
}

// Text is hashed as UTF-8, so that its key is the same in every database. The planner hashes
// whatever a query compares a column with, so text that has no such form must not be an error.
std::string_view bytes_to_hash(const text* value) {
  const std::string_view stored{VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)};
  const int encoding = GetDatabaseEncoding();
  // SQL_ASCII says nothing about what the bytes mean, so they are hashed as they are.
  if (encoding == PG_UTF8 || encoding == PG_SQL_ASCII ||
      std::ranges::none_of(stored, [](char byte) { return IS_HIGHBIT_SET(byte); })) {
    return stored;
  }
  const size_t room = stored.size() * MAX_CONVERSION_GROWTH + 1;
  auto* bytes = static_cast<char*>(palloc(room));
  // The server's own look-up would follow search_path.
  const Oid conversion = FindDefaultConversion(PG_CATALOG_NAMESPACE, encoding, PG_UTF8);
  if (OidIsValid(conversion)) {
    const size_t converted = pg_do_encoding_conversion_buf(
        conversion, encoding, PG_UTF8,
        reinterpret_cast<unsigned char*>(const_cast<char*>(stored.data())), stored.size(),
        reinterpret_cast<unsigned char*>(bytes), room, true);
    if (converted == stored.size()) return bytes;
  }
  // No UTF-8 holds this byte, so no other text has the same key.
  bytes[0] = '\xff';
  std::ranges::copy(stored, bytes + 1);
  return {bytes, stored.size() + 1};
}

template <Oid kType>
Datum call_from_key(FunctionCallInfo fcinfo, Format format) {
  return key_datum(foreign_root(format, PG_GETARG_DATUM(0), kType, PG_GETARG_INT32(1)));
}

int32 domain_argument(FunctionCallInfo fcinfo, int position) {
  if (PG_ARGISNULL(position))
    ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("domain must not be null"));
  return PG_GETARG_INT32(position);
}

Datum call_new(FunctionCallInfo fcinfo, Format format) {
  return key_datum(
      new_key(format, PG_GETARG_KEY_OR_NULL(0), domain_argument(fcinfo, 1),
              PG_ARGISNULL(2) ? std::nullopt : std::optional(PG_GETARG_TIMESTAMPTZ(2))));
}

Datum call_named(FunctionCallInfo fcinfo, Format format) {
  const uint64_t digit = checked_domain(domain_argument(fcinfo, 2));
  if (PG_ARGISNULL(1)) PG_RETURN_NULL();
  const std::string_view name = bytes_to_hash(PG_GETARG_TEXT_PP(1));
  return key_datum(PG_ARGISNULL(0) ? from_foreign_key(format, name, digit)
                                   : named_child(format, PG_GETARG_KEY(0), name, digit));
}

Datum call_floor(FunctionCallInfo fcinfo, Format format) {
  const uint64_t tick = checked_tick(PG_GETARG_TIMESTAMPTZ(1));
  return key_datum(Key::from_fields(format, child_prefix(format, PG_GETARG_KEY(0)), tick, 0, 0));
}

}  // namespace

Key new_key(Format format, const Key* parent, int32 domain, std::optional<TimestampTz> created_at) {
  const uint64_t digit = checked_domain(domain);
  key::Generator& generator = process_generator();
  const uint64_t tick = created_at ? checked_tick(*created_at)
                                   : generator.steady_tick(checked_tick(GetCurrentTimestamp()));
  if (unlikely(tick >= key::kWarningTick)) warn_once_of_window_end();
  return parent != nullptr ? generator.child(format, *parent, tick, digit)
                           : generator.root(format, tick, digit);
}

Key foreign_root(Format format, Datum value, Oid type, int32 domain) {
  const uint64_t digit = checked_domain(domain);
  switch (type) {
    case INT2OID:
      return root_for_integer(format, DatumGetInt16(value), digit);
    case INT4OID:
      return root_for_integer(format, DatumGetInt32(value), digit);
    case INT8OID:
      return root_for_integer(format, DatumGetInt64(value), digit);
    case UUIDOID:
      return from_foreign_uuid(format, key_of(value), digit);
    case TEXTOID:
      return from_foreign_key(format, bytes_to_hash(DatumGetTextPP(value)), digit);
    default:
      elog(ERROR, "type %u cannot stand for a parent", type);
  }
}

HELLPK_TWINS(new, call_new)
HELLPK_TWINS(named, call_named)
HELLPK_TWINS(floor, call_floor)
HELLPK_TWINS(from_int8_key, call_from_key<INT8OID>)
HELLPK_TWINS(from_uuid_key, call_from_key<UUIDOID>)
HELLPK_TWINS(from_text_key, call_from_key<TEXTOID>)

}  // namespace hellpk::pg

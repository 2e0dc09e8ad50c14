// Lossless casts. Those with uuid need no code, and the one to bytea is hellpk_send.
#include <sys/socket.h>

#include <boost/multiprecision/cpp_int.hpp>
#include <optional>
#include <string_view>

#include "pg/key/datum.h"

#include "pg/base/guard.h"

extern "C" {
#include <utils/builtins.h>
#include <utils/inet.h>
#include <utils/numeric.h>
}

namespace hellpk::pg {
namespace {

constexpr size_t kMostDecimalDigits = 39;
constexpr int kKeyBits = 128;

// `decimal` has no leading zero, which would make it octal.
std::optional<Key> key_from_decimal(const char* decimal) {
  const std::string_view digits = decimal;
  if (digits.size() > kMostDecimalDigits || digits.find_first_not_of("0123456789") != digits.npos) {
    return std::nullopt;
  }
  const boost::multiprecision::uint256_t value(decimal);
  if (value >> kKeyBits != 0) return std::nullopt;
  return Key::from_halves(static_cast<uint64_t>(value >> 64),
                          static_cast<uint64_t>(value & UINT64_MAX));
}

}  // namespace

HELLPK_FUNCTION(hellpk_from_bytea) {
  const bytea* bytes = PG_GETARG_BYTEA_PP(0);
  const size_t length = VARSIZE_ANY_EXHDR(bytes);
  if (length != sizeof(Key)) {
    ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
            errmsg("cannot cast bytea of length %zu to hellpk", length),
            errdetail("A key has 16 bytes."));
  }
  return key_datum(key_of(PointerGetDatum(VARDATA_ANY(bytes))));
}

HELLPK_FUNCTION(hellpk_to_inet) {
  auto* address = static_cast<inet*>(palloc0(sizeof(inet)));
  ip_family(address) = PGSQL_AF_INET6;
  ip_bits(address) = kKeyBits;
  memcpy(ip_addr(address), &PG_GETARG_KEY(0), sizeof(Key));
  SET_INET_VARSIZE(address);
  PG_RETURN_INET_P(address);
}

HELLPK_FUNCTION(hellpk_from_inet) {
  inet* address = PG_GETARG_INET_PP(0);
  if (ip_bits(address) != kKeyBits) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("cannot cast \"%s\" to hellpk",
                   DatumGetCString(DirectFunctionCall1(inet_out, InetPGetDatum(address)))),
            errdetail("Only a single IPv6 address has a key's 128 bits; this is %s.",
                      ip_family(address) == PGSQL_AF_INET ? "IPv4" : "a network"));
  }
  return key_datum(key_of(PointerGetDatum(ip_addr(address))));
}

HELLPK_FUNCTION(hellpk_to_numeric) {
  char decimal[kMostDecimalDigits + 1];
  guarded([&] {
    const boost::multiprecision::uint128_t value(PG_GETARG_KEY(0).value());
    strlcpy(decimal, value.str().c_str(), sizeof decimal);
  });
  return DirectFunctionCall3(numeric_in, CStringGetDatum(decimal), ObjectIdGetDatum(InvalidOid),
                             Int32GetDatum(-1));
}

HELLPK_FUNCTION(hellpk_from_numeric) {
  const char* decimal = numeric_normalize(PG_GETARG_NUMERIC(0));
  const auto key = guarded([&] { return key_from_decimal(decimal); });
  if (!key) {
    ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
            errmsg("value \"%s\" is out of range for type %s", decimal, "hellpk"),
            errdetail("A key is a whole number from 0 to 2^128 - 1."));
  }
  return key_datum(*key);
}

}  // namespace hellpk::pg

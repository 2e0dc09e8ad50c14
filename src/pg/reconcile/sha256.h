// The server's SHA-256.
#pragma once

#include <string_view>

#include "core/reconcile/item_store.h"
#include "pg/base/server.h"

extern "C" {
#include <common/cryptohash.h>
}

namespace hellpk::pg::reconcile {

// Making a context costs more than hashing a row, so a scan brings its own.
inline hellpk::reconcile::DigestBytes sha256_with(pg_cryptohash_ctx* context,
                                                  std::string_view bytes) {
  hellpk::reconcile::DigestBytes digest;
  if (pg_cryptohash_init(context) < 0 ||
      pg_cryptohash_update(context, as_bytes(bytes).data(), bytes.size()) < 0 ||
      pg_cryptohash_final(context, digest.data(), digest.size()) < 0) {
    elog(ERROR, "could not compute SHA-256: %s", pg_cryptohash_error(context));
  }
  return digest;
}

inline hellpk::reconcile::DigestBytes sha256(std::string_view bytes) {
  pg_cryptohash_ctx* const context = pg_cryptohash_create(PG_SHA256);
  const hellpk::reconcile::DigestBytes digest = sha256_with(context, bytes);
  pg_cryptohash_free(context);
  return digest;
}

}  // namespace hellpk::pg::reconcile

#include "cli/db/databases.h"

#include <algorithm>

namespace hellpk::cli {
namespace {

// The built-in hashes differ with the CPU's byte order, and a future server may change them.
constexpr const char* kAbilitiesQuery = R"(
  SELECT EXISTS (SELECT FROM pg_extension
                 WHERE extname = 'hellpk' AND has_schema_privilege(extnamespace, 'USAGE')),
         hashint4extended(1, seed) = 7822526309427895625
         AND hashtextextended('hellpk: any server' COLLATE "C", seed) = 7428944149850059213
         AND uuid_hash_extended('00010203-0405-0607-0809-0a0b0c0d0e0f', seed) = -4357847885060721045
         AND hash_array_extended(ARRAY['\x010203'::bytea, NULL], seed) = 1813103346358412200
  FROM (VALUES (4294967298)) known (seed))";

}  // namespace

Databases::Databases(const Both<std::string>& conninfo, int wait_seconds, bool may_use_extension)
    : wait_seconds_(wait_seconds), patience_(std::make_shared<Patience>(wait_seconds)) {
  connections_ = on_both_sides([&](Side side) {
    auto connection = std::make_unique<Connection>(label_of(side), conninfo[side]);
    connection->limit_lock_waits(wait_seconds);
    return connection;
  });
  const auto [source, target] = query(kAbilitiesQuery);
  have_extension_ = may_use_extension && source.boolean(0, 0) && target.boolean(0, 0);
  have_known_hashes_ = source.boolean(0, 1) && target.boolean(0, 1);
  if (have_extension_) on_both_sides([&](Side side) { return (*this)[side].extension_schema(); });

  const Both<std::string> encodings{(*this)[kSource].server_encoding(),
                                    (*this)[kTarget].server_encoding()};
  const bool are_equal = encodings[kSource] == encodings[kTarget];
  const std::string& encoding = encodings[encodings[kSource] == "SQL_ASCII" ? kTarget : kSource];
  have_same_bytes_ = are_equal || std::ranges::count(encodings, "SQL_ASCII") > 0;
  // LATIN1 is the first 256 characters of Unicode, so its conversion loses nothing.
  must_not_convert_ = have_same_bytes_ && encoding != "UTF8" && encoding != "SQL_ASCII" &&
                      !(are_equal && encoding == "LATIN1");
  if (!must_not_convert_) return;
  for (const Side side : kSides) (*this)[side].use_raw_bytes(encoding);
}

Databases::Databases(SameDatabase, const Databases& first)
    : wait_seconds_(first.wait_seconds_),
      patience_(first.patience_),
      have_extension_(first.have_extension_),
      have_known_hashes_(first.have_known_hashes_),
      have_same_bytes_(first.have_same_bytes_),
      must_not_convert_(first.must_not_convert_) {
  connections_ = on_both_sides([&](Side side) {
    auto connection = std::make_unique<Connection>(kSameDatabase, first[side]);
    connection->limit_lock_waits(wait_seconds_);
    if (have_extension_) connection->extension_schema();
    return connection;
  });
}

Both<Result> Databases::query(const std::string& sql, const Parameters& parameters) const {
  for (const Side side : kSides) (*this)[side].send(sql, parameters);
  return receive();
}

Both<Result> Databases::execute(const std::string& script) const {
  return on_both_sides([&](Side side) { return (*this)[side].execute(script); });
}

Both<Result> Databases::receive() const {
  const bool source_first =
      &Connection::wait_for_any({&(*this)[kSource], &(*this)[kTarget]}) == &(*this)[kSource];
  if (source_first) return {(*this)[kSource].receive(), (*this)[kTarget].receive()};
  Result target = (*this)[kTarget].receive();
  return {(*this)[kSource].receive(), std::move(target)};
}

void Databases::abandon() const {
  for (const Side side : kSides) (*this)[side].abandon();
}

}  // namespace hellpk::cli

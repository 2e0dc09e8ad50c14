#include "cli/db/databases.h"

namespace hellpk::cli {

Databases::Databases(const Both<std::string>& conninfo, int wait_seconds)
    : connections_(on_both_sides([&](Side side) {
        auto connection = std::make_unique<Connection>(label_of(side), conninfo[side]);
        connection->limit_lock_waits(wait_seconds);
        connection->extension_schema();
        return connection;
      })) {
  for (const Side side : kSides) {
    const std::string encoding = (*this)[side].server_encoding();
    if ((*this)[other(side)].server_encoding() != "SQL_ASCII" || encoding == "SQL_ASCII" ||
        encoding == "UTF8") {
      continue;
    }
    encoded_side_ = side;
    (*this)[side].use_raw_bytes();
  }
}

std::string Databases::from_utf8(const std::string& typed) const {
  if (!encoded_side_) return typed;
  return (*this)[*encoded_side_]
      .query("SELECT pg_catalog.convert_from($1::bytea, 'UTF8')", {{typed, Format::kBinary}})
      .text(0, 0);
}

Both<Result> Databases::query(const std::string& sql, const Parameters& parameters) const {
  for (const Side side : kSides) (*this)[side].send(sql, parameters);
  return receive();
}

Both<Result> Databases::receive() const {
  const bool source_first =
      &Connection::wait_for_any({&(*this)[kSource], &(*this)[kTarget]}) == &(*this)[kSource];
  if (source_first) return {(*this)[kSource].receive(), (*this)[kTarget].receive()};
  Result target = (*this)[kTarget].receive();
  return {(*this)[kSource].receive(), std::move(target)};
}

}  // namespace hellpk::cli

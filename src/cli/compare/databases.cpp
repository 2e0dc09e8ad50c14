#include "cli/compare/databases.h"

namespace hellpk::cli {

Databases::Databases(const Both<std::string>& conninfo, int wait_seconds)
    : connections_(on_both_sides([&](Side side) {
        auto connection = std::make_unique<Connection>(label_of(side), conninfo[side]);
        connection->limit_lock_waits(wait_seconds);
        connection->extension_schema();
        return connection;
      })) {}

bool Databases::are_one() const {
  for (const Side side : kSides) {
    (*this)[side].send("SELECT (pg_postmaster_start_time(), current_database())");
  }
  const Both<Result> identity = receive();
  return identity[kSource].view(0, 0) == identity[kTarget].view(0, 0);
}

Both<Result> Databases::receive() const {
  const bool source_first =
      &Connection::wait_for_any({&(*this)[kSource], &(*this)[kTarget]}) == &(*this)[kSource];
  if (source_first) return {(*this)[kSource].receive(), (*this)[kTarget].receive()};
  Result target = (*this)[kTarget].receive();
  return {(*this)[kSource].receive(), std::move(target)};
}

}  // namespace hellpk::cli

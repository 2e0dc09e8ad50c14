#include "cli/compare/databases.h"

namespace hellpk::cli {

Databases::Databases(const Both<std::string>& conninfo, int wait_seconds)
    : connections_(on_both_sides([&](Side side) {
        auto connection = std::make_unique<Connection>(label_of(side), conninfo[side]);
        connection->limit_lock_waits(wait_seconds);
        connection->extension_schema();
        return connection;
      })) {}

Both<Result> Databases::receive() const {
  const bool source_first =
      &Connection::wait_for_any({&(*this)[kSource], &(*this)[kTarget]}) == &(*this)[kSource];
  if (source_first) return {(*this)[kSource].receive(), (*this)[kTarget].receive()};
  Result target = (*this)[kTarget].receive();
  return {(*this)[kSource].receive(), std::move(target)};
}

}  // namespace hellpk::cli

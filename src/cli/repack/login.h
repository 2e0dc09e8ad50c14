// Hands a connection's settings to pg_repack, with none of them on its command line.
#pragma once

#include <cstdio>
#include <memory>

#include "cli/db/connection.h"
#include "cli/repack/child.h"

namespace hellpk::cli::repack {

class Login {
 public:
  // Connects for a moment, to learn what libpq makes of the string with which `database` was
  // opened. Throws if that leads elsewhere now.
  explicit Login(const Connection& database);

  // Leads libpq to the very server, database and role, for as long as this object lives.
  const Environment& environment() const { return environment_; }

  // A line of pg_repack's output, without any part of the password.
  std::string censored(const std::string& line) const;

 private:
  Environment environment_;
  std::unique_ptr<FILE, int (*)(FILE*)> service_file_;
};

}  // namespace hellpk::cli::repack

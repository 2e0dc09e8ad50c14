#include "cli/repack/login.h"

#include <libpq-fe.h>
#include <unistd.h>

#include <system_error>

namespace hellpk::cli::repack {
namespace {

constexpr const char* kSpaces = " \t\n\v\f\r";

// pg_repack idles in a transaction while it copies. It bounds its own waits for locks to a second,
// except when it cleans up, where it would hold up everyone behind it for good. The check interval
// makes its backends stop soon after it is gone.
constexpr const char* kServerOptions =
    " -c idle_in_transaction_session_timeout=0 -c idle_session_timeout=0"
    " -c lock_timeout=2s -c client_connection_check_interval=200ms";

Environment inherited_environment() {
  Environment environment;
  for (char** variable = environ; *variable; ++variable) {
    const std::string_view text = *variable;
    const size_t equals = text.find('=');
    // The connection has already taken in libpq's variables.
    if (text.starts_with("PG")) continue;
    environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return environment;
}

std::string service_line(const std::string& keyword, const std::string& value) {
  if (value.find('\n') != value.npos || value.find_last_of(kSpaces) == value.size() - 1) {
    throw std::runtime_error("pg_repack cannot be given a " + keyword +
                             " that has a line break or ends in a space\nHINT: Use CLUSTER.");
  }
  return keyword + '=' + value + '\n';
}

}  // namespace

// Settings travel in libpq's variables. Those that have none go in a nameless service file, and so
// does the database's name, which pg_repack would paste into a connection string unquoted.
Login::Login(const Connection& database)
    : environment_(inherited_environment()), service_file_(std::tmpfile(), std::fclose) {
  // pg_repack will connect anew, so first see that a new connection leads to the same database.
  const Connection again(kSameDatabase, database);
  PGconn* connection = again.handle();
  std::string service = "[hellpk]\n";
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(PQconninfo(connection),
                                                                             PQconninfoFree);
  for (const PQconninfoOption* option = options.get(); option && option->keyword; ++option) {
    const std::string keyword = option->keyword;
    if (!option->val || !*option->val) continue;
    if (option->envvar && keyword != "dbname") {
      environment_[option->envvar] = option->val;
    } else if (keyword != "servicefile") {
      service += service_line(keyword, option->val);
    }
  }
  if (!service_file_ || std::fputs(service.c_str(), service_file_.get()) < 0 ||
      std::fflush(service_file_.get()) != 0) {
    throw std::system_error(errno, std::generic_category(), "could not write a temporary file");
  }
  environment_["PGSERVICEFILE"] = "/dev/fd/" + std::to_string(fileno(service_file_.get()));
  environment_["PGSERVICE"] = "hellpk";
  environment_["PGDATABASE"] = "";

  // Of several hosts, the one that answered.
  environment_["PGHOST"] = PQhost(connection);
  environment_["PGHOSTADDR"] = PQhostaddr(connection);
  environment_["PGPORT"] = PQport(connection);
  environment_["PGPASSWORD"] = PQpass(connection);
  environment_["PGCLIENTENCODING"] = database.client_encoding();
  environment_["PGAPPNAME"] = "pg_repack";  // by which one run knows not to wait for another
  environment_["PGOPTIONS"] += kServerOptions;
}

// To clean up after an error it connects again, with the password pasted in unquoted. Where that
// breaks the connection string, libpq's complaint quotes the pieces.
std::string Login::censored(const std::string& line) const {
  constexpr std::string_view kComplaint = "could not connect to database";
  const size_t complaint = line.find(kComplaint);
  const bool breaks =
      environment_.at("PGPASSWORD").find_first_of(kSpaces + std::string("'")) != line.npos;
  return complaint != line.npos && breaks ? line.substr(0, complaint + kComplaint.size()) : line;
}

}  // namespace hellpk::cli::repack

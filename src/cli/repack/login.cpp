#include "cli/repack/login.h"

#include <libpq-fe.h>
#include <unistd.h>

#include <array>
#include <system_error>

#include "cli/base/interrupt.h"

namespace hellpk::cli::repack {
namespace {

constexpr const char* kSpaces = " \t\n\v\f\r";

// pg_repack idles in a transaction while it copies. It bounds its own waits for locks to a second,
// except when it cleans up, where it would hold up everyone behind it for good. The check interval
// makes its backends stop soon after it is gone.
constexpr const char* kServerOptions =
    " -c idle_in_transaction_session_timeout=0 -c idle_session_timeout=0"
    " -c lock_timeout=2s -c client_connection_check_interval=200ms";

std::unique_ptr<PGconn, decltype(&PQfinish)> connect(const std::string& conninfo,
                                                     const Address& address) {
  const InterruptAtOnce interruptible;
  const std::array<const char*, 5> keywords{"dbname", "host", "hostaddr", "port", nullptr};
  const std::array<const char*, 5> values{conninfo.c_str(), address.host.c_str(),
                                          address.hostaddr.c_str(), address.port.c_str(), nullptr};
  std::unique_ptr<PGconn, decltype(&PQfinish)> connection(
      PQconnectdbParams(keywords.data(), values.data(), /*expand_dbname=*/1), PQfinish);
  if (PQstatus(connection.get()) != CONNECTION_OK) {
    const std::string message = PQerrorMessage(connection.get());
    throw std::runtime_error(message.substr(0, message.find_last_not_of(kSpaces) + 1));
  }
  return connection;
}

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
Login::Login(const std::string& conninfo, const Connection& database)
    : environment_(inherited_environment()), service_file_(std::tmpfile(), std::fclose) {
  const auto owner = connect(conninfo, database.address());
  PGconn* connection = owner.get();
  const Result identity(PQexec(connection, kIdentityQuery));
  if (identity.rows() != 1 || identity.view(0, 0) != database.identity()) {
    database.fail(
        "a new connection has led to another server or database than the first\n"
        "HINT: Connect to one server, and not through a load balancer.");
  }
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

// The part of Connection that opens a session, pins its settings and checks where it leads.
#include "cli/db/connection.h"

#include <libpq-fe.h>

#include <array>
#include <utility>

#include "cli/base/console.h"
#include "cli/base/interrupt.h"
#include "cli/base/text.h"
#include "cli/db/passwords.h"

namespace hellpk::cli {

// Safe under any search path, and the same text under any settings.
const char* const kIdentityQuery = R"(
  SELECT pg_catalog.concat(oid, '/', pg_catalog.encode(
           pg_catalog.timestamptz_send(pg_catalog.pg_postmaster_start_time()), 'hex'))
  FROM pg_catalog.pg_database WHERE datname OPERATOR(pg_catalog.=) pg_catalog.current_database())";

namespace {

constexpr int kOldestServer = 130000;

// Poolers keep track of this one setting for each client, as drivers depend on it.
constexpr const char* kConvertNothing = "SET client_encoding = SQL_ASCII";

constexpr const char* kMalformed =
    R"(the connection string is malformed
HINT: Write "host=HOST dbname=NAME" or postgresql://USER@HOST/NAME. )"
    "Quote a value that has spaces; in a URI, percent-encode @ / % and spaces.";

void relay_notice(void* receiver, const char* message) {
  const auto& connection = *static_cast<const Connection*>(receiver);
  const std::string text = connection.from_server(message);
  note(connection.label() + ": " + text.substr(0, text.find_last_not_of('\n') + 1));
}

}  // namespace

Connection::Connection(std::string label, const std::string& conninfo, int wait_seconds)
    : label_(std::move(label)),
      conninfo_(conninfo),
      lock_timeout_("lock_timeout = '" + std::to_string(wait_seconds) + "s'") {
  if (is_mistyped_conninfo(conninfo)) fail(kMalformed);
  connect({});
}

Connection::Connection(SameDatabase, const Connection& first, Protocol protocol)
    : label_(first.label_),
      conninfo_(first.conninfo_),
      identity_(first.identity_),
      lock_timeout_(first.lock_timeout_),
      extension_schema_(first.extension_schema_) {
  connect(first.address(), protocol);
  if (first.transcoder_) use_raw_bytes(first.transcoder_->encoding());
}

void Connection::connect(const Address& address, Protocol protocol) {
  catch_interrupts();
  {
    const InterruptAtOnce interruptible;
    const EscapedStderr escaped;
    // Those after dbname override the connection string, unless they are empty.
    const std::array<const char*, 8> keywords{"fallback_application_name",
                                              "dbname",
                                              "client_encoding",
                                              "host",
                                              "hostaddr",
                                              "port",
                                              "replication"};
    const auto& [host, hostaddr, port] = address;
    const std::array<const char*, 8> values{"hellpk",
                                            conninfo_.c_str(),
                                            "UTF8",
                                            host.c_str(),
                                            hostaddr.c_str(),
                                            port.c_str(),
                                            protocol == Protocol::kReplication ? "database" : ""};
    connection_ = {PQconnectdbParams(keywords.data(), values.data(), /*expand_dbname=*/1),
                   PQfinish};
  }
  if (!is_open()) fail_with_libpq_message("");
  PQsetNoticeProcessor(handle(), relay_notice, this);

  if (server_version() < kOldestServer) {
    fail(std::string("the server is PostgreSQL ") + PQparameterStatus(handle(), "server_version") +
         ", and hellpk needs 13 or later");
  }

  // Such a database may hold any bytes, which must arrive unchecked.
  if (server_encoding() == "SQL_ASCII") run(kConvertNothing);
  const Result session =
      run(std::string("SELECT (") + kIdentityQuery +
          "), pg_catalog.pg_backend_pid(), pg_catalog.current_setting('search_path')");
  if (identity_.empty()) identity_ = session.text(0, 0);
  check_identity(session);
  // A pooler has to invent the process ID that it announces, to route cancel requests.
  has_own_session_ = session.integer(0, 1) == PQbackendPID(handle());
  user_search_path_ = session.text(0, 2);
  search_path_ = kPinnedSearchPath;
  search_path_is_set_ = true;
  if (!has_own_session_) return;
  // A WAL sender may sit idle before its first use, and takes its own commands only alone.
  if (protocol == Protocol::kReplication) return void(run(join(settings("SET"), ";")));
  // They must outlast a failure of the statement that they travel with.
  deferred_ = settings("SET");
  deferred_.insert(deferred_.begin(), "BEGIN");
  deferred_.emplace_back("COMMIT");
}

std::vector<std::string> Connection::settings(std::string_view command) const {
  std::vector<std::string> statements = session_settings(server_version());
  statements.push_back("search_path = " + search_path_);
  statements.push_back(lock_timeout_);
  for (std::string& statement : statements) statement.insert(0, std::string(command) + ' ');
  return statements;
}

std::string Connection::local_settings() const { return join(settings("SET LOCAL"), ";") + ';'; }

bool Connection::lacks_settings() const {
  return !has_own_session_ && PQtransactionStatus(handle()) == PQTRANS_IDLE;
}

// Behind a pooler, a setting made between transactions would reach the next client.
void Connection::set(const std::string& setting) {
  if (!lacks_settings()) defer((has_own_session_ ? "SET " : "SET LOCAL ") + setting);
}

void Connection::check_same_database() {
  if (has_own_session_ || is_checked_) return;
  check_identity(run(kIdentityQuery));
  is_checked_ = PQtransactionStatus(handle()) != PQTRANS_IDLE;
}

void Connection::check_identity(const Result& answer) {
  if (answer.view(0, 0) == identity_) return;
  is_unusable_ = true;
  fail(
      "the connection has led to another server or database than at first\n"
      "HINT: Connect to one server, and not through a load balancer.");
}

Connection::~Connection() { cancel(); }

void Connection::use_raw_bytes(const std::string& encoding) {
  run(kConvertNothing);
  transcoder_.emplace(encoding);
  // It was read before there was a conversion.
  if (server_encoding() == "SQL_ASCII") user_search_path_ = from_server(user_search_path_);
}

std::string Connection::to_server(std::string_view text) const {
  return transcoder_ ? transcoder_->from_utf8(text) : std::string(text);
}

std::string Connection::from_server(std::string_view text) const {
  return transcoder_ ? transcoder_->to_utf8(text) : std::string(text);
}

Address Connection::address() const {
  return {PQhost(handle()), PQhostaddr(handle()), PQport(handle())};
}

std::string Connection::client_encoding() const {
  return PQparameterStatus(handle(), "client_encoding");
}

std::string Connection::server_encoding() const {
  return PQparameterStatus(handle(), "server_encoding");
}

bool Connection::is_open() const { return PQstatus(handle()) == CONNECTION_OK && !is_unusable_; }

int Connection::server_version() const { return PQserverVersion(handle()); }

void Connection::fail(const std::string& message) const {
  throw DatabaseError(label_ + ": " + message);
}

void Connection::fail_with_libpq_message(const std::string& prefix) const {
  const std::string message = PQerrorMessage(handle());
  fail(prefix + message.substr(0, message.find_last_not_of('\n') + 1));
}

}  // namespace hellpk::cli

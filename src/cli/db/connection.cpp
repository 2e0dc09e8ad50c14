#include "cli/db/connection.h"

#include <libpq-fe.h>
#include <poll.h>

#include <array>
#include <cstring>
#include <regex>
#include <utility>

#include "cli/base/console.h"
#include "cli/base/interrupt.h"
#include "cli/db/passwords.h"
#include "cli/db/version.h"

namespace hellpk::cli {

// Safe under any search path, and the same text under any settings.
const char* const kIdentityQuery = R"(
  SELECT pg_catalog.concat(oid, '/', pg_catalog.encode(
           pg_catalog.timestamptz_send(pg_catalog.pg_postmaster_start_time()), 'hex'))
  FROM pg_catalog.pg_database WHERE datname OPERATOR(pg_catalog.=) pg_catalog.current_database())";

namespace {

constexpr const char* kPinnedSearchPath = "pg_catalog, pg_temp";

constexpr std::array kTextSettings{"standard_conforming_strings = on",
                                   "row_security = off",
                                   "DateStyle = 'ISO, YMD'",
                                   "IntervalStyle = postgres",
                                   "TimeZone = 'UTC'",
                                   "extra_float_digits = 3",
                                   "bytea_output = hex",
                                   "lc_monetary = 'C'",
                                   "xmloption = content",
                                   "array_nulls = on"};

// One side idles, often in a transaction, while the other works. Limits on the work itself, such as
// statement_timeout, stay as the server has them.
constexpr std::array kWorkingSettings{
    "client_min_messages = warning", "quote_all_identifiers = off", "jit = off",
    "idle_in_transaction_session_timeout = 0", "idle_session_timeout = 0"};

// Whether no role with fewer rights than this one can put a function or operator in the schema.
constexpr const char* kIsTrustedSchemaQuery = R"(
  SELECT NOT EXISTS (
    SELECT FROM pg_roles r, pg_namespace n
    WHERE n.oid = $1::regnamespace AND rolname <> 'pg_database_owner'
      AND NOT pg_has_role(r.oid, current_user, 'MEMBER')
      AND (pg_has_role(r.oid, nspowner, 'MEMBER') OR has_schema_privilege(r.oid, n.oid, 'CREATE')))
  )";

template <typename Settings>
std::string statements_for(std::string_view command, const Settings& settings) {
  std::string statements;
  for (const char* setting : settings)
    statements.append(command).append(" ").append(setting).append(";\n");
  return statements;
}

// The setting is not SQL: a name there may hold anything but spaces and commas without quotes. Each
// schema is returned with a comma after it.
std::string quoted_schemas(const std::string& search_path) {
  static const std::regex schema(R"(("(?:[^"]|"")*")|[^\s,]+)");
  std::string schemas;
  for (std::sregex_iterator match(search_path.begin(), search_path.end(), schema), end;
       match != end; ++match) {
    std::string name = match->str();
    if (!(*match)[1].matched) {
      for (char& c : name) c = c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
      name = quote_identifier(name);
    }
    if (name != "\"\"" && name != "\"pg_temp\"") schemas += name + ", ";
  }
  return schemas;
}

void relay_notice(void* label, const char* message) {
  const std::string text = message;
  note(*static_cast<std::string*>(label) + ": " + text.substr(0, text.find_last_not_of('\n') + 1));
}

std::string quoted(std::string_view text, char quote, std::string_view special, char escape) {
  std::string out(1, quote);
  for (const char c : text) {
    if (special.find(c) != special.npos) out += escape ? escape : c;
    out += c;
  }
  return out + quote;
}

}  // namespace

std::string pinned_settings(std::string_view command) {
  return std::string(command) + " search_path = " + kPinnedSearchPath + ";\n" +
         statements_for(command, kTextSettings);
}

std::string quote_identifier(std::string_view name) { return quoted(name, '"', "\"", 0); }

std::string quote_literal(std::string_view text) {
  return (text.find('\\') == text.npos ? "" : "E") + quoted(text, '\'', "'\\", 0);
}

std::string array_text(const std::vector<std::string>& elements) {
  std::string out = "{";
  for (const std::string& element : elements) {
    if (out.size() > 1) out += ',';
    out += quoted(element, '"', "\"\\", '\\');
  }
  return out + '}';
}

Result::Result(pg_result* result) : result_(result, PQclear) {}

int Result::rows() const { return PQntuples(result_.get()); }

unsigned Result::type(int column) const { return PQftype(result_.get(), column); }

bool Result::is_null(int row, int column) const { return PQgetisnull(result_.get(), row, column); }

std::string_view Result::view(int row, int column) const {
  return {PQgetvalue(result_.get(), row, column),
          static_cast<size_t>(PQgetlength(result_.get(), row, column))};
}

std::optional<std::string> Result::optional_text(int row, int column) const {
  return is_null(row, column) ? std::nullopt : std::optional(text(row, column));
}

std::vector<std::string> Result::column(int column) const {
  std::vector<std::string> texts(rows());
  for (int row = 0; row < rows(); ++row) texts[row] = view(row, column);
  return texts;
}

Connection::Connection(std::string label, const std::string& conninfo)
    : label_(std::move(label)), conninfo_(conninfo) {
  if (is_mistyped_conninfo(conninfo)) {
    fail(
        "the connection string is malformed\n"
        "HINT: Write \"host=HOST dbname=NAME\" or postgresql://USER@HOST/NAME. Quote a value that "
        "has spaces; in a URI, percent-encode @ / % and spaces.");
  }
  connect({});
}

Connection::Connection(SameDatabase, const Connection& first)
    : label_(first.label_), conninfo_(first.conninfo_), identity_(first.identity_) {
  connect(first.address());
  if (first.client_encoding() != client_encoding()) use_raw_bytes();
}

void Connection::connect(const Address& address) {
  catch_interrupts();
  {
    const InterruptAtOnce interruptible;
    // Those after dbname override the connection string, unless they are empty.
    const std::array<const char*, 7> keywords{
        "fallback_application_name", "dbname", "client_encoding", "host", "hostaddr", "port"};
    const std::array<const char*, 7> values{"hellpk",
                                            conninfo_.c_str(),
                                            "UTF8",
                                            address.host.c_str(),
                                            address.hostaddr.c_str(),
                                            address.port.c_str()};
    connection_ = {PQconnectdbParams(keywords.data(), values.data(), /*expand_dbname=*/1),
                   PQfinish};
  }
  if (!is_open()) fail_with_libpq_message("");
  PQsetNoticeProcessor(connection_.get(), relay_notice, &label_);

  // Such a database may hold any bytes, which must arrive unchecked.
  if (server_encoding() == "SQL_ASCII") use_raw_bytes();
  const Result session =
      run(std::string("SELECT (") + kIdentityQuery +
          "), pg_catalog.pg_backend_pid(), pg_catalog.current_setting('search_path')");
  if (identity_.empty()) identity_ = session.text(0, 0);
  check_identity(session);
  // A pooler has to invent the process ID that it announces, to route cancel requests.
  has_own_session_ = session.integer(0, 1) == PQbackendPID(connection_.get());
  user_search_path_ = session.text(0, 2);
  search_path_ = kPinnedSearchPath;
  if (has_own_session_) run(settings("SET"));
  search_path_is_set_ = true;
}

std::string Connection::settings(std::string_view command) const {
  std::string statements =
      statements_for(command, kTextSettings) + statements_for(command, kWorkingSettings);
  statements.append(command).append(" search_path = " + search_path_ + ";");
  if (!lock_timeout_.empty()) statements.append(command).append(" " + lock_timeout_ + ";");
  return statements;
}

bool Connection::lacks_settings() const {
  return !has_own_session_ && PQtransactionStatus(connection_.get()) == PQTRANS_IDLE;
}

void Connection::set(const std::string& setting) {
  if (!lacks_settings()) run((has_own_session_ ? "SET " : "SET LOCAL ") + setting);
}

void Connection::check_same_database() { check_identity(query(kIdentityQuery)); }

void Connection::check_identity(const Result& answer) const {
  if (answer.view(0, 0) == identity_) return;
  fail(
      "the connection has led to another server or database than at first\n"
      "HINT: Connect to one server, and not through a load balancer.");
}

Connection::~Connection() { cancel(); }

void Connection::cancel() {
  if (PQtransactionStatus(connection_.get()) != PQTRANS_ACTIVE) return;
  const std::unique_ptr<PGcancel, decltype(&PQfreeCancel)> request(PQgetCancel(connection_.get()),
                                                                   PQfreeCancel);
  std::array<char, 256> ignored{};
  PQcancel(request.get(), ignored.data(), ignored.size());
}

Result Connection::query(const std::string& sql, const Parameters& parameters, Format format) {
  send(sql, parameters, format);
  return receive();
}

// The statements of one message share a transaction, which a BEGIN among them prolongs.
Result Connection::execute(const std::string& script) {
  return run(lacks_settings() ? settings("SET LOCAL") + script : script);
}

Result Connection::run(const std::string& script) {
  check_for_interrupt();
  if (!PQsendQuery(connection_.get(), script.c_str())) fail_with_libpq_message("connection lost: ");
  return receive();
}

void Connection::commit() {
  check_for_interrupt();
  try {
    checked(PQexec(connection_.get(), "COMMIT"));
  } catch (const DatabaseError& error) {
    if (is_open()) throw;
    throw DatabaseError(std::string(error.what()) +
                        "\nDETAIL: This happened during COMMIT, which may have succeeded.");
  }
}

void Connection::send(const std::string& sql, const Parameters& parameters, Format format) {
  check_for_interrupt();
  if (lacks_settings()) {
    check_identity(
        run("BEGIN ISOLATION LEVEL READ COMMITTED;" + settings("SET LOCAL") + kIdentityQuery));
    commits_on_receipt_ = true;
  }
  std::vector<const char*> values;
  std::vector<int> sizes;
  std::vector<int> formats;
  for (const Parameter& parameter : parameters) {
    values.push_back(parameter.data);
    sizes.push_back(static_cast<int>(parameter.size));
    formats.push_back(static_cast<int>(parameter.format));
  }
  if (!PQsendQueryParams(connection_.get(), sql.c_str(), static_cast<int>(values.size()), nullptr,
                         values.data(), sizes.data(), formats.data(), static_cast<int>(format))) {
    fail_with_libpq_message("connection lost: ");
  }
}

Result Connection::receive() {
  Result last(nullptr);
  std::exception_ptr error;
  // Reads to the end even after an error, so that the connection stays usable.
  while (PGresult* result = PQgetResult(wait_for_any({this}).connection_.get())) {
    try {
      last = checked(result);
    } catch (const DatabaseError&) {
      if (!error) error = std::current_exception();
      if (!is_open()) break;
    }
  }
  if (std::exchange(commits_on_receipt_, false) && is_open()) run(error ? "ROLLBACK" : "COMMIT");
  if (error) std::rethrow_exception(error);
  return last;
}

void Connection::stream_rows() { PQsetSingleRowMode(connection_.get()); }

std::optional<Result> Connection::next_row() {
  Result result = checked(PQgetResult(wait_for_any({this}).connection_.get()));
  if (result.rows() > 0) return result;
  receive();
  return std::nullopt;
}

void Connection::abandon() {
  cancel();
  try {
    receive();
  } catch (const DatabaseError&) {
    if (!is_open()) throw;
  }
}

Connection& Connection::wait_for_any(const std::vector<Connection*>& connections) {
  constexpr int kTickMilliseconds = 100;
  for (;;) {
    check_for_interrupt();
    std::vector<pollfd> sockets;
    for (Connection* connection : connections) {
      if (connection->has_result()) return *connection;
      sockets.push_back({PQsocket(connection->connection_.get()), POLLIN, 0});
    }
    if (poll(sockets.data(), sockets.size(), kTickMilliseconds) == 0) show_progress();
  }
}

// A broken connection counts: its result is the error.
bool Connection::has_result() {
  PGconn* connection = connection_.get();
  return !PQisBusy(connection) || !PQconsumeInput(connection) || !PQisBusy(connection);
}

Result Connection::checked(pg_result* result) {
  Result owner(result);
  const ExecStatusType status = PQresultStatus(result);
  const bool failed = status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE;
  const std::string_view command = failed || !result ? "" : PQcmdStatus(result);
  if (failed || command == "ROLLBACK" || command == "SET") search_path_is_set_ = false;
  if (!failed) return owner;

  const char* sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
  if (!sqlstate) fail_with_libpq_message("connection lost: ");
  std::string message = label_ + ": " + PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
  for (const auto& [field, title] : {std::pair{PG_DIAG_MESSAGE_DETAIL, "\nDETAIL: "},
                                     std::pair{PG_DIAG_MESSAGE_HINT, "\nHINT: "}}) {
    if (const char* text = PQresultErrorField(result, field)) message.append(title).append(text);
  }
  if (std::strcmp(sqlstate, "57014") == 0 && message.ends_with("statement timeout")) {
    message +=
        "\nHINT: Raise statement_timeout for this role, or for one run with "
        "PGOPTIONS='-c statement_timeout=0'.";
  }
  if (!lock_timeout_.empty() && std::strcmp(sqlstate, "55P03") == 0) {
    if (const char* context = PQresultErrorField(result, PG_DIAG_CONTEXT)) {
      message.append("\nCONTEXT: ").append(context, std::strcspn(context, "\n"));
    }
    message += "\nHINT: Another transaction holds a lock on a table or a row. Raise --wait.";
  }
  throw DatabaseError(message, sqlstate);
}

std::optional<std::string> Connection::find_relation(const std::string& name) {
  pin_search_path();
  return query("SELECT to_regclass($1)::oid FROM set_config('search_path', $2, true)",
               {name, user_search_path_})
      .optional_text(0, 0);
}

void Connection::limit_lock_waits(int seconds) {
  lock_timeout_ = "lock_timeout = '" + std::to_string(seconds) + "s'";
  set(lock_timeout_);
}

void Connection::use_user_search_path(bool with_extension) {
  if (with_extension && !trusts_extension_schema_) {
    pin_search_path();
    trusts_extension_schema_ = query(kIsTrustedSchemaQuery, {extension_schema()}).boolean(0, 0);
  }
  const bool adds_extension = with_extension && trusts_extension_schema_.value_or(false);
  set_search_path("pg_catalog, " + quoted_schemas(user_search_path_) +
                  (adds_extension ? extension_schema_ + ", " : "") + "pg_temp");
}

void Connection::pin_search_path() { set_search_path(kPinnedSearchPath); }

void Connection::set_search_path(const std::string& schemas) {
  if (search_path_is_set_ && schemas == search_path_) return;
  search_path_ = schemas;
  set("search_path = " + schemas);
  search_path_is_set_ = true;
}

// Poolers keep track of this one setting for each client, as drivers depend on it.
void Connection::use_raw_bytes() { run("SET client_encoding = SQL_ASCII"); }

const std::string& Connection::extension_schema() {
  if (!extension_schema_.empty()) return extension_schema_;
  pin_search_path();
  const std::string database = quote_identifier(PQdb(connection_.get()));
  // Listing the available extensions reads a file for each, so it is left for when it is needed.
  const Result found = query(R"(
    SELECT extnamespace::regnamespace, extversion,
           CASE WHEN extversion <> $1 THEN
             (SELECT default_version FROM pg_available_extensions() WHERE name = extname) END
    FROM pg_extension WHERE extname = 'hellpk')",
                             {HELLPK_VERSION});
  if (found.rows() == 0) {
    fail("extension \"hellpk\" is not installed in database " + database +
         "\nHINT: Run CREATE EXTENSION hellpk there.");
  }
  if (const auto problem = version_mismatch(database, found.text(0, 1), found.text(0, 2)))
    fail(*problem);
  return extension_schema_ = found.text(0, 0);
}

Address Connection::address() const {
  const PGconn* connection = connection_.get();
  return {PQhost(connection), PQhostaddr(connection), PQport(connection)};
}

std::string Connection::client_encoding() const {
  return PQparameterStatus(connection_.get(), "client_encoding");
}

std::string Connection::server_encoding() const {
  return PQparameterStatus(connection_.get(), "server_encoding");
}

bool Connection::is_open() const { return PQstatus(connection_.get()) == CONNECTION_OK; }

int Connection::server_version() const { return PQserverVersion(connection_.get()); }

void Connection::fail(const std::string& message) const {
  throw DatabaseError(label_ + ": " + message);
}

void Connection::fail_with_libpq_message(const std::string& prefix) const {
  const std::string message = PQerrorMessage(connection_.get());
  fail(prefix + message.substr(0, message.find_last_not_of('\n') + 1));
}

}  // namespace hellpk::cli

#include "cli/connection.h"

#include <libpq-fe.h>
#include <poll.h>

#include <array>
#include <cstring>

#include "cli/console.h"
#include "cli/interrupt.h"
#include "cli/passwords.h"

namespace hellpk::cli {

const char* const kPinnedSettings = R"(SET search_path = pg_catalog, pg_temp;
SET standard_conforming_strings = on;
SET row_security = off;
SET DateStyle = 'ISO, YMD';
SET IntervalStyle = postgres;
SET TimeZone = 'UTC';
SET extra_float_digits = 3;
SET bytea_output = hex;
SET lc_monetary = 'C';
SET xmloption = content;
SET array_nulls = on;
)";

namespace {

// One side idles in its transaction while the other works.
constexpr const char* kSessionSettings = R"(SET client_min_messages = warning;
SET quote_all_identifiers = off;
SET jit = off;
SET statement_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET idle_session_timeout = 0;
)";

std::string quoted(std::string_view text, char quote, std::string_view special, char escape) {
  std::string out(1, quote);
  for (const char c : text) {
    if (special.find(c) != special.npos) out += escape ? escape : c;
    out += c;
  }
  return out + quote;
}

}  // namespace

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
    : label_(std::move(label)), connection_(nullptr, PQfinish) {
  if (is_mistyped_conninfo(conninfo)) {
    fail(
        "the connection string is malformed\n"
        "HINT: Write \"host=HOST dbname=NAME\" or postgresql://USER@HOST/NAME. Quote a value that "
        "has spaces; in a URI, percent-encode @ / % and spaces.");
  }
  catch_interrupts();
  {
    const InterruptAtOnce interruptible;
    const std::array<const char*, 4> keywords{"fallback_application_name", "dbname",
                                              "client_encoding", nullptr};
    const std::array<const char*, 4> values{"hellpk", conninfo.c_str(), "UTF8", nullptr};
    connection_.reset(PQconnectdbParams(keywords.data(), values.data(), /*expand_dbname=*/1));
  }
  if (!is_open()) fail_with_libpq_message("");

  std::string settings = std::string(kPinnedSettings) + kSessionSettings;
  if (server_version() >= 170000) settings += "SET transaction_timeout = 0;";
  // Such a database may hold any bytes, which must arrive unchecked.
  if (std::strcmp(PQparameterStatus(connection_.get(), "server_encoding"), "SQL_ASCII") == 0) {
    settings += "SET client_encoding = SQL_ASCII;";
  }
  user_search_path_ = execute("SHOW search_path").text(0, 0);
  execute(settings);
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

Result Connection::execute(const std::string& script) {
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

Result Connection::checked(pg_result* result) const {
  Result owner(result);
  const ExecStatusType status = PQresultStatus(result);
  if (status != PGRES_FATAL_ERROR && status != PGRES_BAD_RESPONSE) return owner;

  const char* sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
  if (!sqlstate) fail_with_libpq_message("connection lost: ");
  std::string message = label_ + ": " + PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
  for (const auto& [field, title] : {std::pair{PG_DIAG_MESSAGE_DETAIL, "\nDETAIL: "},
                                     std::pair{PG_DIAG_MESSAGE_HINT, "\nHINT: "}}) {
    if (const char* text = PQresultErrorField(result, field)) message.append(title).append(text);
  }
  if (limits_lock_waits_ && std::strcmp(sqlstate, "55P03") == 0) {
    if (const char* context = PQresultErrorField(result, PG_DIAG_CONTEXT)) {
      message.append("\nCONTEXT: ").append(context, std::strcspn(context, "\n"));
    }
    message += "\nHINT: Another transaction holds a lock on a table or a row. Raise --wait.";
  }
  throw DatabaseError(message, sqlstate);
}

std::optional<std::string> Connection::find_relation(const std::string& name) {
  return query("SELECT to_regclass($1)::oid FROM set_config('search_path', $2, true)",
               {name, user_search_path_})
      .optional_text(0, 0);
}

void Connection::limit_lock_waits(int seconds) {
  execute("SET lock_timeout = '" + std::to_string(seconds) + "s'");
  limits_lock_waits_ = true;
}

void Connection::use_user_search_path() {
  query(
      "SELECT pg_catalog.set_config('search_path', "
      "pg_catalog.concat_ws(', ', 'pg_catalog', nullif($1::text, ''), $2::text), false)",
      {user_search_path_, extension_schema()});
}

void Connection::pin_search_path() { execute("SET search_path = pg_catalog, pg_temp"); }

const std::string& Connection::extension_schema() {
  if (extension_schema_.empty()) {
    const Result found =
        query("SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'hellpk'");
    if (found.rows() == 0) {
      fail("extension \"hellpk\" is not installed in database " +
           quote_identifier(PQdb(connection_.get())) +
           "\nHINT: Run CREATE EXTENSION hellpk there.");
    }
    extension_schema_ = found.text(0, 0);
  }
  return extension_schema_;
}

std::string Connection::client_encoding() const {
  return PQparameterStatus(connection_.get(), "client_encoding");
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

#include "cli/db/connection.h"

#include <libpq-fe.h>
#include <poll.h>

#include <array>
#include <cstring>
#include <list>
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
constexpr int kTickMilliseconds = 100;

// Poolers keep track of this one setting for each client, as drivers depend on it.
constexpr const char* kConvertNothing = "SET client_encoding = SQL_ASCII";

constexpr const char* kUnusable = "the connection is of no use after an earlier error";

constexpr const char* kMalformed =
    R"(the connection string is malformed
HINT: Write "host=HOST dbname=NAME" or postgresql://USER@HOST/NAME. )"
    "Quote a value that has spaces; in a URI, percent-encode @ / % and spaces.";

void convert_texts(PGresult* result, const Transcoder& transcoder) {
  for (int column = 0; column < PQnfields(result); ++column) {
    for (int row = 0; row < PQntuples(result) && PQfformat(result, column) == 0; ++row) {
      const std::string_view raw = PQgetvalue(result, row, column);
      std::string text = transcoder.to_utf8(raw);
      if (text != raw &&
          !PQsetvalue(result, row, column, text.data(), static_cast<int>(text.size())))
        throw std::bad_alloc();
    }
  }
}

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

// Behind a pooler, what a statement needs depends on whether a transaction has begun. And a
// conversion could fail between the deferred statements and the next.
void Connection::defer(const std::string& statement) {
  const bool will_fail = PQtransactionStatus(handle()) == PQTRANS_INERROR;
  if (!has_own_session_ || transcoder_ || will_fail) return void(execute(statement));
  deferred_.push_back(statement);
}

// REQUIRES: pipeline mode.
void Connection::send_deferred() {
  if (deferred_.empty()) return;
  for (const std::string& statement : deferred_) send_statement(statement, {}, Format::kText);
  end_pipeline_step();
  deferred_results_ = std::exchange(deferred_, {}).size() + 1;
}

void Connection::end_pipeline_step() {
  if (!PQpipelineSync(handle())) fail_with_libpq_message("connection lost: ");
}

// Returns whether they have all arrived.
bool Connection::take_deferred_results() {
  while (deferred_results_ > 0 && !PQisBusy(handle())) {
    PGresult* const result = PQgetResult(handle());
    if (!result && is_open()) continue;
    --deferred_results_;
    if (PQresultStatus(result) == PGRES_FATAL_ERROR) {
      // Whoever deferred it has gone on as if it had succeeded.
      is_unusable_ = true;
      deferred_results_ = 0;
      checked(result);
    }
    PQclear(result);
  }
  if (deferred_results_ > 0) return false;
  if (std::exchange(streams_after_deferred_, false)) PQsetSingleRowMode(handle());
  return true;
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

void Connection::cancel() {
  if (PQtransactionStatus(handle()) != PQTRANS_ACTIVE) return;
  const std::unique_ptr<PGcancel, decltype(&PQfreeCancel)> request(PQgetCancel(handle()),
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
  return run(lacks_settings() ? local_settings() + script : script);
}

Result Connection::run(const std::string& script) {
  check_for_interrupt();
  if (is_unusable_) fail(kUnusable);
  if (PQtransactionStatus(handle()) == PQTRANS_IDLE) is_checked_ = false;
  const std::string prefix = deferred_.empty() ? "" : join(deferred_, ";") + ';';
  if (!PQsendQuery(handle(), to_server(prefix + script).c_str()))
    fail_with_libpq_message("connection lost: ");
  deferred_results_ = std::exchange(deferred_, {}).size();
  return receive();
}

void Connection::commit() {
  check_for_interrupt();
  if (!deferred_.empty()) run("");
  try {
    checked(PQexec(handle(), "COMMIT"));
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
        run("BEGIN ISOLATION LEVEL READ COMMITTED;" + local_settings() + kIdentityQuery));
    commits_on_receipt_ = true;
  } else {
    check_same_database();
  }
  if (deferred_.empty()) return send_statement(sql, parameters, format);

  if (!PQenterPipelineMode(handle())) fail_with_libpq_message("connection lost: ");
  pipelines_one_ = true;
  send_deferred();
  send_statement(sql, parameters, format);
  end_pipeline_step();
}

void Connection::send_statement(const std::string& sql, const Parameters& parameters,
                                Format format) {
  if (is_unusable_) fail(kUnusable);
  std::list<std::string> converted;
  std::vector<const char*> values;
  std::vector<int> sizes;
  std::vector<int> formats;
  for (const Parameter& parameter : parameters) {
    const bool converts = transcoder_ && parameter.data && parameter.format == Format::kText;
    values.push_back(converts ? converted.emplace_back(to_server(parameter.data)).c_str()
                              : parameter.data);
    sizes.push_back(static_cast<int>(parameter.size));
    formats.push_back(static_cast<int>(parameter.format));
  }
  if (!PQsendQueryParams(handle(), to_server(sql).c_str(), static_cast<int>(values.size()), nullptr,
                         values.data(), sizes.data(), formats.data(), static_cast<int>(format))) {
    fail_with_libpq_message("connection lost: ");
  }
}

std::vector<Result> Connection::pipeline(const std::vector<Query>& queries) {
  check_for_interrupt();
  std::vector<Result> results;
  if (queries.empty()) return results;
  results.reserve(queries.size());
  while (results.size() < queries.size()) results.emplace_back(nullptr);
  std::exception_ptr first_error;
  const auto for_each_query = [&](const auto& step) {
    for (size_t i = 0; i < queries.size(); ++i) {
      try {
        if (!results[i].error())
          step(queries[i].sql,
               Parameters(queries[i].parameters.begin(), queries[i].parameters.end()), results[i]);
      } catch (const DatabaseError& error) {
        if (!is_open()) throw;
        if (!queries[i].may_fail && !first_error) first_error = std::current_exception();
        results[i] = Result(error);
      }
    }
  };

  if (lacks_settings()) {
    // Each statement needs a transaction of its own, with the settings made in it.
    for_each_query([&](const auto& sql, const auto& parameters, Result& result) {
      result = query(sql, parameters);
    });
  } else {
    check_same_database();
    // If sending blocked, a server that is busy with one statement would hold up Ctrl-C.
    PQsetnonblocking(handle(), 1);
    PQenterPipelineMode(handle());
    send_deferred();
    for_each_query([&](const auto& sql, const auto& parameters, Result&) {
      send_statement(sql, parameters, Format::kText);
      end_pipeline_step();
    });
    for_each_query([&](const auto&, const auto&, Result& result) { result = receive(); });
    PQexitPipelineMode(handle());
    PQsetnonblocking(handle(), 0);
  }
  if (first_error) std::rethrow_exception(first_error);
  return results;
}

pg_result* Connection::next_result() {
  check_for_interrupt();
  if (deferred_results_ > 0 || PQisBusy(handle())) wait_for_any({this});
  return PQgetResult(handle());
}

Result Connection::receive() {
  Result last(nullptr);
  std::exception_ptr error;
  // Reads to the end even after an error, so that the connection stays usable.
  while (PGresult* result = next_result()) {
    try {
      last = checked(result);
    } catch (const DatabaseError&) {
      if (!error) error = std::current_exception();
      if (!is_open()) break;
    }
  }
  if (PQpipelineStatus(handle()) != PQ_PIPELINE_OFF && is_open())
    checked(next_result());  // the sync
  if (std::exchange(pipelines_one_, false)) PQexitPipelineMode(handle());
  if (std::exchange(commits_on_receipt_, false) && is_open()) run(error ? "ROLLBACK" : "COMMIT");
  if (error) std::rethrow_exception(error);
  return last;
}

void Connection::stream_rows() {
  streams_after_deferred_ = deferred_results_ > 0;
  if (!streams_after_deferred_) PQsetSingleRowMode(handle());
}

std::optional<Result> Connection::next_row() {
  Result result = checked(next_result());
  if (result.rows() > 0) return result;
  receive();
  return std::nullopt;
}

void Connection::abandon() {
  // The request must not hit a deferred statement.
  for (pollfd socket{PQsocket(handle()), POLLIN, 0};
       !take_deferred_results() && PQconsumeInput(handle());) {
    check_for_interrupt();
    if (PQisBusy(handle())) poll(&socket, 1, kTickMilliseconds);
  }
  cancel();
  try {
    receive();
  } catch (const DatabaseError&) {
    if (!is_open()) throw;
  }
}

Connection& Connection::wait_for_any(const std::vector<Connection*>& connections) {
  for (;;) {
    check_for_interrupt();
    std::vector<pollfd> sockets;
    for (Connection* connection : connections) {
      if (connection->has_result()) return *connection;
      const short events = POLLIN | (PQflush(connection->handle()) == 1 ? POLLOUT : 0);
      sockets.push_back({PQsocket(connection->handle()), events, 0});
    }
    if (poll(sockets.data(), sockets.size(), kTickMilliseconds) == 0) show_progress();
  }
}

// A broken connection counts: its result is the error.
bool Connection::has_result() {
  const auto is_ready = [&] { return take_deferred_results() && !PQisBusy(handle()); };
  return is_ready() || !PQconsumeInput(handle()) || is_ready();
}

Result Connection::checked(pg_result* result) {
  Result owner(result);
  const ExecStatusType status = PQresultStatus(result);
  const bool failed = status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE;
  const std::string_view command = failed || !result ? "" : PQcmdStatus(result);
  if (failed || command == "ROLLBACK" || command == "SET") search_path_is_set_ = false;
  if (!failed && transcoder_) convert_texts(result, *transcoder_);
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
  if (std::strcmp(sqlstate, "55P03") == 0) {
    if (const char* context = PQresultErrorField(result, PG_DIAG_CONTEXT)) {
      message.append("\nCONTEXT: ").append(context, std::strcspn(context, "\n"));
    }
    message += "\nHINT: Another transaction holds a lock on a table or a row. Raise --wait.";
  }
  throw DatabaseError(from_server(message), sqlstate);
}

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

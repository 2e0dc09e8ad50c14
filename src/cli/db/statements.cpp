// The part of Connection that sends statements and waits for their results.
#include <libpq-fe.h>
#include <poll.h>

#include <array>
#include <list>
#include <utility>

#include "cli/base/console.h"
#include "cli/base/interrupt.h"
#include "cli/base/text.h"
#include "cli/db/connection.h"
#include "cli/db/server_error.h"

namespace hellpk::cli {
namespace {

constexpr int kTickMilliseconds = 100;

constexpr const char* kUnusable = "the connection is of no use after an earlier error";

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

}  // namespace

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
  throw DatabaseError(from_server(label_ + ": " + describe_server_error(result)), sqlstate);
}

}  // namespace hellpk::cli

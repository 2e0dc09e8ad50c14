// A libpq connection with pinned settings, whose failures are exceptions.
#pragma once

#include "cli/db/result.h"
#include "cli/db/sql.h"
#include "cli/db/transcoder.h"

struct pg_conn;

namespace hellpk::cli {

enum class Format { kText = 0, kBinary = 1 };

// The value of $1, $2 and so on. It borrows its text; std::nullopt is NULL.
struct Parameter {
  Parameter(std::nullopt_t) {}
  Parameter(const char* text) : data(text) {}
  Parameter(const std::string& text, Format format = Format::kText)
      : data(text.c_str()), size(text.size()), format(format) {}
  Parameter(const std::optional<std::string>& text, Format format = Format::kText)
      : Parameter(text ? Parameter(*text, format) : Parameter(std::nullopt)) {}

  const char* data = nullptr;
  size_t size = 0;
  Format format = Format::kText;
};
using Parameters = std::vector<Parameter>;

// A statement for a pipeline, which owns its parameters.
struct Query {
  std::string sql;
  std::vector<std::string> parameters{};
  bool may_fail = false;  // Its result then has the error, which is not thrown.
};

// Of the hosts that a connection string names, the one that answered.
struct Address {
  std::string host;
  std::string hostaddr;  // empty for a Unix socket
  std::string port;
};

// A replication connection also takes the commands for slots, and takes SQL only by execute().
enum class Protocol { kOrdinary, kReplication };

struct SameDatabase {};
inline constexpr SameDatabase kSameDatabase;

// Works under pinned_settings(), so qualify every name outside pg_catalog. A pooler hands the
// session to other clients between transactions, so there the settings are made anew, and local, in
// each transaction. Callers too must use SET LOCAL, and put nothing after a COMMIT in a script.
//
// Ctrl-C makes any wait throw, and the destructor then cancels the running query.
class Connection {
 public:
  // `label` names the database in messages. `conninfo` is a connection string, URI or name.
  // A statement fails, with a hint about --wait, once it has waited `wait_seconds` for a lock.
  Connection(std::string label, const std::string& conninfo, int wait_seconds);
  // Connects to the address that `first` reached. Throws unless it finds the same database there.
  Connection(SameDatabase, const Connection& first, Protocol protocol = Protocol::kOrdinary);
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  // One statement. `format` is that of the result.
  Result query(const std::string& sql, const Parameters& parameters = {},
               Format format = Format::kText);
  // Any number of statements, in one round trip. Returns the last one's result.
  Result execute(const std::string& script);
  // Any number of statements in one round trip, each as if by query(). An error stops none of the
  // others, though it may have aborted their transaction.
  std::vector<Result> pipeline(const std::vector<Query>& queries);
  // For one statement that cannot fail and need not hurry, such as BEGIN. It travels with the next,
  // and so takes no round trip.
  void defer(const std::string& statement);
  // Commits, and lets no Ctrl-C hide the outcome.
  void commit();

  // query() in two halves, so that several servers can work at once.
  void send(const std::string& sql, const Parameters& parameters = {},
            Format format = Format::kText);
  Result receive();
  // Right after send(): the rows are then read one by one with next_row(), in fixed memory.
  void stream_rows();
  std::optional<Result> next_row();
  // Stops the running query, if any, and discards its result.
  void abandon();
  // Waits until any of them can receive(), and returns it.
  static Connection& wait_for_any(const std::vector<Connection*>& connections);

  // Throws if a pooler has given this transaction to another server or database than the first.
  // It takes the transaction's snapshot, so execute() does not call it; all other statements do.
  void check_same_database();
  // Puts the user's schemas after pg_catalog. Until the path is pinned again, qualify any function
  // or operator whose argument types do not match exactly. `with_extension` adds the extension's
  // schema, unless a less trusted role can create objects there.
  void use_user_search_path(bool with_extension = false);
  // Neither takes a snapshot, nor a round trip if the path is already so.
  void pin_search_path();
  // From now on the server converts no text, and the connection converts it from and to `encoding`,
  // without loss. Not for a transaction.
  void use_raw_bytes(const std::string& encoding);
  // That conversion, for text that bypasses query(): in a printed script, or in a binary result.
  std::string to_server(std::string_view text) const;
  std::string from_server(std::string_view text) const;

  // The OID, if any, that `name` means under the user's own search_path. Not for a transaction.
  std::optional<std::string> find_relation(const std::string& name);
  Query relation_query(const std::string& name) const;  // the same, under the pinned path
  const std::string& user_search_path() const { return user_search_path_; }
  // Quoted. Throws if the database lacks the extension, or has a version that does not fit.
  const std::string& extension_schema();
  // The same check, which needs no query if `version` is the command's own.
  void accept_extension(const std::string& schema, const std::string& version);
  const std::string& label() const { return label_; }
  // The answer to kIdentityQuery.
  const std::string& identity() const { return identity_; }
  pg_conn* handle() const { return connection_.get(); }
  Address address() const;
  // False behind a pooler.
  bool has_own_session() const { return has_own_session_; }
  std::string client_encoding() const;
  std::string server_encoding() const;
  bool is_open() const;
  int server_version() const;  // such as 150020

  [[noreturn]] void fail(const std::string& message) const;

 private:
  [[noreturn]] void fail_with_libpq_message(const std::string& prefix) const;
  void connect(const Address& address, Protocol protocol = Protocol::kOrdinary);
  void check_identity(const Result& answer);
  Result run(const std::string& script);
  std::vector<std::string> settings(std::string_view command) const;
  std::string local_settings() const;
  // Whether the next statement begins a transaction in a session that others use too.
  bool lacks_settings() const;
  void set(const std::string& setting);
  void set_search_path(const std::string& schemas);
  void send_statement(const std::string& sql, const Parameters& parameters, Format format);
  void send_deferred();
  void end_pipeline_step();
  bool take_deferred_results();
  pg_result* next_result();
  bool has_result();
  void cancel();
  Result checked(pg_result* result);

  std::string label_;
  std::string conninfo_;
  std::string identity_;
  std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_{nullptr, nullptr};
  bool has_own_session_ = false;
  bool is_checked_ = false;          // this transaction, by check_same_database()
  bool is_unusable_ = false;         // as after a pooler has led it to another database
  bool commits_on_receipt_ = false;  // send() began a transaction, to hold the settings
  std::vector<std::string> deferred_;
  size_t deferred_results_ = 0;  // yet to arrive
  bool pipelines_one_ = false;   // send() entered pipeline mode, for the deferred statements
  bool streams_after_deferred_ = false;
  std::string user_search_path_;
  std::string search_path_;
  bool search_path_is_set_ = false;  // false once a rollback or a caller's SET may have changed it
  std::string lock_timeout_;         // the whole setting
  std::string extension_schema_;
  std::optional<std::string> trusted_extension_schema_;  // with a comma after it, or empty
  std::optional<Transcoder> transcoder_;
};

// One value, which names a database of a running server.
extern const char* const kIdentityQuery;

}  // namespace hellpk::cli

// The functions that take a handle.
#include "pg/base/byte_buffer.h"
#include "pg/reconcile/handle.h"

extern "C" {
#include <access/htup_details.h>
#include <catalog/pg_type.h>
#include <funcapi.h>
#include <utils/array.h>
#include <utils/builtins.h>
}

namespace hellpk::pg::reconcile {
namespace {

struct Refusal {
  int sqlstate;
  const char* message;
  const char* hint;
};

Refusal refusal_for(Fault fault) {
  constexpr const char* kUnchanged = "Pass the peer's message whole and unchanged.";
  switch (fault) {
    case Fault::kTruncated:
      return {ERRCODE_INVALID_BINARY_REPRESENTATION, "is cut short", kUnchanged};
    case Fault::kCorrupt:
      return {ERRCODE_INVALID_BINARY_REPRESENTATION, "is cut short or damaged", kUnchanged};
    case Fault::kOversized:
      return {ERRCODE_PROGRAM_LIMIT_EXCEEDED, "is larger than any frame limit", kUnchanged};
    case Fault::kVersion:
      return {ERRCODE_FEATURE_NOT_SUPPORTED, "is of an unknown protocol version",
              "Both sides must speak version 1."};
    case Fault::kOutOfTurn:
      return {ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "is out of turn",
              "Pass each message to the other side once, or start again with "
              "reconcile_initiate()."};
    case Fault::kIncompatible:
      return {ERRCODE_DATATYPE_MISMATCH, "describes unlike rows",
              "Both sides need the same key types, number of columns and sha256 setting."};
    case Fault::kOutOfOrder:
      return {ERRCODE_INVALID_BINARY_REPRESENTATION, "has keys out of order", nullptr};
    case Fault::kEndless:
      return {ERRCODE_PROGRAM_LIMIT_EXCEEDED, "does not converge", nullptr};
    default:
      return {ERRCODE_INVALID_BINARY_REPRESENTATION, "is malformed",
              "Pass the message's own bytes, not their hexadecimal text, to a handle of the same "
              "kind as the peer's."};
  }
}

Datum send_reply(Handle& handle) {
  const std::string_view reply = handle.conversation->reply();
  ++handle.messages;
  handle.bytes_sent += static_cast<int64>(reply.size());
  return PointerGetDatum(to_bytea(as_bytes(reply)));
}

// A strict function answers null with null, which here means "done" or no differences. So these
// are not strict, and refuse a null handle.
Handle& handle_argument(FunctionCallInfo fcinfo) {
  if (PG_ARGISNULL(0)) {
    ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("handle must not be null"));
  }
  return Handle::find(PG_GETARG_INT32(0));
}

TupleDesc result_columns(FunctionCallInfo fcinfo) {
  TupleDesc columns = nullptr;
  get_call_result_type(fcinfo, nullptr, &columns);
  return BlessTupleDesc(columns);
}

struct DifferenceCursor {
  int64 exchange;
  ItemStore::Position at;
};

Datum to_row(Handle& handle, const Differences::Entry& entry, TupleDesc columns) {
  static constexpr const char* kTableWords[] = {"missing", "extra", "changed"};
  static constexpr const char* kNegentropyWords[] = {"have", "need"};
  const int word = static_cast<int>(entry.difference);
  const auto row = [&](const char* difference, Datum* key, int size) {
    Datum values[] = {
        CStringGetTextDatum(difference),
        PointerGetDatum(construct_array(key, size, TEXTOID, -1, false, TYPALIGN_INT))};
    bool is_null[2] = {};
    return HeapTupleGetDatum(heap_form_tuple(columns, values, is_null));
  };
  if (handle.table != nullptr) {
    KeyCodec& keys = handle.table->keys();
    return row(kTableWords[word], keys.to_texts(entry.key), keys.size());
  }
  char digits[2 * kMaxDigestSize + 1] = {};
  hex_encode(entry.key.data(), entry.key.size(), digits);
  Datum id = CStringGetTextDatum(digits);
  return row(kNegentropyWords[word], &id, 1);
}

}  // namespace

HELLPK_FUNCTION(hellpk_reconcile_initiate) {
  Handle& handle = handle_argument(fcinfo);
  handle.use([&] { handle.conversation->initiate(); });
  ++handle.exchanges;
  return send_reply(handle);
}

HELLPK_FUNCTION(hellpk_reconcile_respond) {
  Handle& handle = handle_argument(fcinfo);
  if (PG_ARGISNULL(1)) {
    ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("message must not be null"),
            errhint("The exchange is over once the initiator has answered with null."));
  }
  const std::string_view message = as_chars(content_of(PG_GETARG_DATUM(1)));
  Fault fault = Fault::kNone;
  handle.use([&] { fault = handle.conversation->respond(message); });
  if (fault != Fault::kNone) {
    const Refusal refusal = refusal_for(fault);
    ereport(ERROR, errcode(refusal.sqlstate), errmsg("reconciliation message %s", refusal.message),
            refusal.hint != nullptr ? errhint("%s", refusal.hint) : 0);
  }
  ++handle.messages;
  handle.bytes_received += static_cast<int64>(message.size());
  if (handle.conversation->is_done()) PG_RETURN_NULL();
  return send_reply(handle);
}

HELLPK_FUNCTION(hellpk_reconcile_differences) {
  Handle& handle = handle_argument(fcinfo);
  if (SRF_IS_FIRSTCALL()) {
    FuncCallContext* const call = SRF_FIRSTCALL_INIT();
    in_context(call->multi_call_memory_ctx, [&] {
      call->tuple_desc = result_columns(fcinfo);
      call->user_fctx = make<DifferenceCursor>(handle.exchanges, ItemStore::begin());
    });
  }
  FuncCallContext* const call = SRF_PERCALL_SETUP();
  auto& cursor = *static_cast<DifferenceCursor*>(call->user_fctx);
  if (!handle.conversation->is_done() || cursor.exchange != handle.exchanges) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("reconciliation handle %d does not know the differences", handle.id()),
            errdetail("Only the initiator does, once reconcile_respond() has returned null."));
  }
  Differences& differences = handle.conversation->differences();
  if (!differences.has_more(cursor.at)) SRF_RETURN_DONE(call);
  const Datum row =
      guarded([&] { return to_row(handle, differences.next(cursor.at), call->tuple_desc); });
  SRF_RETURN_NEXT(call, row);
}

HELLPK_FUNCTION(hellpk_reconcile_info) {
  Handle& handle = handle_argument(fcinfo);
  const Differences& differences = handle.conversation->differences();
  const bool unknown = !handle.conversation->is_done();
  const bool uses_tree = handle.table != nullptr && handle.table->uses_tree();
  Datum values[] = {Int64GetDatum(handle.rows),
                    CStringGetTextDatum(uses_tree ? "tree" : "scan"),
                    UInt64GetDatum(differences.count(Difference::kOnlyOurs)),
                    UInt64GetDatum(differences.count(Difference::kOnlyTheirs)),
                    UInt64GetDatum(differences.count(Difference::kChanged)),
                    Int64GetDatum(handle.messages),
                    Int64GetDatum(handle.bytes_sent),
                    Int64GetDatum(handle.bytes_received)};
  bool is_null[] = {false, false, unknown, unknown, unknown, false, false, false};
  return HeapTupleGetDatum(heap_form_tuple(result_columns(fcinfo), values, is_null));
}

HELLPK_FUNCTION(hellpk_reconcile_close) {
  handle_argument(fcinfo).close();
  PG_RETURN_VOID();
}

}  // namespace hellpk::pg::reconcile

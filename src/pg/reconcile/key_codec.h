// Turns a table's key values into bytes that are the same on every server, and back.
#pragma once

#include <span>
#include <string_view>

#include "core/reconcile/wire.h"
#include "pg/encoding/portable_text.h"
#include "pg/reconcile/server_workspace.h"

extern "C" {
#include <nodes/pg_list.h>
}

namespace hellpk::pg::reconcile {

// Results other than bytes are made in the current memory context.
class KeyCodec {
 public:
  // `names` are columns of the table.
  KeyCodec(ServerWorkspace& workspace, Oid table, List* names);

  int size() const { return static_cast<int>(columns_.size()); }
  // Two tables' keys can be compared when this is equal.
  std::string_view signature() const { return signature_; }
  // Whether values that are equal always have the same bytes, which 1.0 and 1.00 do not.
  bool is_exact() const { return is_exact_; }

  // Lasts until the next call. Raises an error past kMaxKeySize.
  std::string_view encode(const Datum* values);
  // Null when the key, which may be a peer's, is not one that these columns could hold.
  Datum* decode(std::string_view key);
  bool may_decode() const;  // whether the current role may call decode()
  // The reverse of the next, for a role that may call decode().
  Datum* from_texts(const Datum* texts);
  // One `text` for each column.
  Datum* to_texts(std::string_view key);

  // For messages: "(a, b)=(1, null)".
  const char* describe(const Datum* values, const bool* is_null) const;
  const char* describe(std::string_view key);

 private:
  enum class Form : char { kInteger, kFixed, kText, kBytes, kDecimal, kPrinted };
  struct Column {
    const char* name;
    Oid type;  // never a domain
    int16 width;
    Form form;
    PortableText* text;
  };

  static std::pair<Form, char> form_of(Oid type);
  void put(const Column& column, Datum value);
  bool read_value(const Column& column, WireReader& reader, Datum& value);
  std::string_view read_utf8(const Column& column, WireReader& reader);
  const char* read_text(const Column& column, WireReader& reader);
  const char* describe_by(Callback<const char*(int)> text_of) const;

  Oid table_;
  std::span<Column> columns_;
  Buffer signature_;
  Buffer key_;
  Buffer scratch_;
  bool is_exact_ = true;
};

}  // namespace hellpk::pg::reconcile

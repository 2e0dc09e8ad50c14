#include "cli/catalog/types.h"

#include "cli/base/text.h"

namespace hellpk::cli {
namespace {

using Form = Type::Form;

enum Field { kOid, kKind, kName, kSqlName, kCategory, kSend, kPart, kField, kModifier };

constexpr const char* kFields =
    "oid, typtype, typname, format_type(oid, -1), typcategory, typsend::oid";

constexpr const char* kColumnTypesQuery = R"(
  SELECT {fields}, NULL FROM pg_type WHERE oid = ANY (ARRAY(
    SELECT DISTINCT atttypid FROM pg_attribute WHERE attrelid = ANY ($1::oid[]) AND attnum > 0)))";

// PostgreSQL 13 has no column rngmultitypid.
constexpr const char* kPartsQuery = R"(
  WITH RECURSIVE used (oid, part, field, modifier, number) AS (
    SELECT 0::oid, unnest($1::oid[]), NULL::name, -1, 0
    UNION
    SELECT t.oid, parts.* FROM used
    JOIN LATERAL (SELECT * FROM pg_type WHERE oid = used.part OFFSET 0) t ON true
    LEFT JOIN LATERAL (
      SELECT typbasetype, NULL::name, typtypmod, 0 WHERE typtype = 'd'
      UNION ALL SELECT typelem, NULL, -1, 0 WHERE typtype = 'b' AND typcategory = 'A' AND typelem <> 0
      UNION ALL SELECT atttypid, attname, atttypmod, attnum FROM pg_attribute
                WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped
      UNION ALL SELECT rngsubtype, NULL, -1, 0 FROM pg_range r
                WHERE typtype IN ('r', 'm')
                  AND t.oid IN (rngtypid, (to_jsonb(r) ->> 'rngmultitypid')::oid)) parts ON true)
  SELECT {fields}, part, field, modifier FROM used JOIN pg_type USING (oid) ORDER BY number)";

// Those that initdb makes after its first step, such as information_schema's, do not count.
constexpr int64_t kFirstUnpinnedOid = 10000;

std::string scalar_of(std::string_view kind, const std::string& name) {
  if (kind == "e") return "enum";
  if (name == "int2" || name == "int4") return "int8";
  return name == "varchar" ? "text" : name;
}

}  // namespace

Query Types::query(const std::string& relations) {
  return {fill(kColumnTypesQuery, {{"fields", kFields}}), {relations}};
}

Query Types::parts_query() const {
  return {fill(kPartsQuery, {{"fields", kFields}}), {array_text(having_parts_)}};
}

Types::Types(const Result& answer) {
  for (int row = 0; row < answer.rows(); ++row) {
    const std::string_view kind = answer.view(row, kKind);
    if ((kind == "b" && answer.view(row, kCategory) != "A") || kind == "e") {
      entries_.emplace(answer.text(row, kOid), Entry{&answer, row});
    } else {
      having_parts_.push_back(answer.text(row, kOid));
    }
  }
}

void Types::add(const Result& answer) {
  for (int row = 0; row < answer.rows(); ++row)
    entries_.emplace(answer.text(row, kOid), Entry{&answer, row});
}

std::optional<Type> Types::find(const std::string& oid) const {
  const auto [first, end] = entries_.equal_range(oid);
  if (first == end) return std::nullopt;
  Type type;
  for (auto entry = first; entry != end; ++entry) {
    const auto [answer, row] = entry->second;
    if (answer->is_null(row, kPart)) continue;
    const std::optional<Type> part = find(answer->text(row, kPart));
    if (!part) return std::nullopt;
    type.parts.emplace_back(*part).field = answer->view(row, kField);
    type.parts.back().set_modifier(static_cast<int>(answer->integer(row, kModifier)));
  }

  const auto [answer, row] = first->second;
  const std::string_view kind = answer->view(row, kKind);
  if (kind == "d") {
    type.parts[0].is_domain = true;
    return type.parts[0];
  }
  type.name = answer->text(row, kSqlName);
  type.is_built_in = answer->integer(row, kOid) < kFirstUnpinnedOid && kind != "c";
  type.form = kind == "c"          ? Form::kComposite
              : kind == "r"        ? Form::kRange
              : kind == "m"        ? Form::kMultirange
              : type.parts.empty() ? Form::kScalar
                                   : Form::kArray;
  if (type.form != Form::kScalar) return type;
  type.scalar = scalar_of(kind, answer->text(row, kName));
  type.has_binary_output = answer->integer(row, kSend) != 0;
  type.is_object_name = type.is_built_in && type.scalar.starts_with("reg");
  // The categories of booleans, times, shapes, addresses, numbers, intervals and bits.
  type.is_textual =
      type.is_object_name ||
      (answer->view(row, kCategory).find_first_of("BDGINTV") == std::string_view::npos &&
       type.scalar != "uuid" && type.scalar != "bytea" && type.scalar != "hellpk");
  return type;
}

bool Type::holds_scalar(std::string_view wanted) const {
  return holds([&](const Type& type) { return type.scalar == wanted; });
}

bool Type::has_domain_inside() const {
  return std::ranges::any_of(parts, [](const Type& part) { return part.holds(&Type::is_domain); });
}

std::string Type::layout() const {
  std::string out;
  for (const Type& part : parts) out += quote_identifier(part.field) + '(' + part.layout() + ')';
  return out;
}

// A domain has its base type's modifier, and an array's is that of its elements.
void Type::set_modifier(int declared) {
  if (declared < 0) return;
  form == Form::kArray ? parts[0].set_modifier(declared) : void(modifier = declared);
}

}  // namespace hellpk::cli

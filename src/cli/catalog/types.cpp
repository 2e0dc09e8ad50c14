#include "cli/catalog/types.h"

#include <algorithm>
#include <array>

#include "cli/base/text.h"

namespace hellpk::cli {
namespace {

using Form = Type::Form;

constexpr const char* kTypesQuery = R"(
  SELECT oid, typtype, typname, format_type(oid, -1), typnamespace::regnamespace,
         typcategory, typelem, typbasetype, typrelid
  FROM pg_type WHERE oid = ANY ($1::oid[]))";

constexpr const char* kFieldsQuery = R"(
  SELECT atttypid, attname FROM pg_attribute
  WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum)";

constexpr const char* kBoundsQuery =
    "SELECT rngsubtype FROM pg_range WHERE rngtypid = $1 OR rngmultitypid = $1";

// An array's text, from those of its elements. The first argument of format() is an array of the
// same dimensions, with a %s for each element.
constexpr const char* kArrayText = R"(
  CASE WHEN pg_catalog.cardinality({array}) OPERATOR(pg_catalog.>) 0 THEN pg_catalog.format(
    pg_catalog.array_fill('%s'::text,
      ARRAY(SELECT pg_catalog.array_length({array}, d)
            FROM pg_catalog.generate_series(1, pg_catalog.array_ndims({array})) AS d),
      ARRAY(SELECT pg_catalog.array_lower({array}, d)
            FROM pg_catalog.generate_series(1, pg_catalog.array_ndims({array})) AS d))::text,
    VARIADIC ARRAY(
      SELECT coalesce(pg_catalog.regexp_replace(
               pg_catalog.regexp_replace({element}, '["\\]', '\\\&', 'g'), '^.*$', '"\&"'), 'NULL')
      FROM (SELECT pg_catalog.unnest({array}) AS element) elements))
  WHEN pg_catalog.cardinality({array}) IS NOT NULL THEN {empty} END)";

std::string scalar_of(std::string_view kind, const std::string& name) {
  if (kind == "e") return "enum";
  if (name == "int2" || name == "int4") return "int8";
  return name == "varchar" ? "text" : name;
}

Type describe_type(Connection& connection, const std::string& oid) {
  return describe_types(connection, {oid}).at(oid);
}

Type from_catalog(Connection& connection, const Result& types, int row) {
  const std::string_view kind = types.view(row, 1);
  Type type;
  if (kind == "d") {
    type = describe_type(connection, types.text(row, 7));
    type.is_domain = true;
    return type;
  }
  type.name = types.text(row, 3);
  if (kind == "c") {
    type.form = Form::kComposite;
    const Result fields = connection.query(kFieldsQuery, {types.text(row, 8)});
    for (int i = 0; i < fields.rows(); ++i)
      type.parts.emplace_back(describe_type(connection, fields.text(i, 0))).field =
          fields.view(i, 1);
  } else if (kind == "r" || kind == "m") {
    type.form = kind == "r" ? Form::kRange : Form::kMultirange;
    for (const std::string& oid : connection.query(kBoundsQuery, {types.text(row, 0)}).column(0))
      type.parts.push_back(describe_type(connection, oid));
  } else if (types.view(row, 5) == "A" && types.view(row, 6) != "0") {
    type.form = Form::kArray;
    type.parts.push_back(describe_type(connection, types.text(row, 6)));
  } else {
    type.scalar = scalar_of(kind, types.text(row, 2));
    type.is_object_name = type.scalar.starts_with("reg") && types.view(row, 4) == "pg_catalog";
    // The categories of booleans, times, shapes, addresses, numbers, intervals and bits.
    type.is_textual = type.is_object_name ||
                      (types.view(row, 5).find_first_of("BDGINTV") == std::string_view::npos &&
                       type.scalar != "uuid" && type.scalar != "bytea" && type.scalar != "hellpk");
  }
  return type;
}

// The encoding names no types, so it is the scalars, and the ways to them, that must agree.
std::string outline(const Type& type, bool sort_fields) {
  std::vector<std::string> parts;
  for (const Type& part : type.parts) {
    parts.push_back((part.field.empty() ? "" : quote_identifier(part.field)) +
                    outline(part, sort_fields));
  }
  if (sort_fields) std::ranges::sort(parts);
  constexpr std::array kMarks{"", "[]", "()", "<range>", "<multirange>"};  // by Form
  return type.scalar + '(' + join(parts) + ')' + kMarks[static_cast<int>(type.form)];
}

}  // namespace

std::string Type::encoding() const { return outline(*this, /*sort_fields=*/true); }

std::string Type::layout() const { return outline(*this, /*sort_fields=*/false); }

bool Type::holds(const std::string& wanted_scalar) const {
  return scalar == wanted_scalar ||
         std::ranges::any_of(parts, [&](const Type& part) { return part.holds(wanted_scalar); });
}

bool Type::holds_object_names() const {
  return is_object_name || std::ranges::any_of(parts, &Type::holds_object_names);
}

bool Type::holds_text() const {
  return is_textual || std::ranges::any_of(parts, &Type::holds_text);
}

bool Type::has_domain_inside() const {
  return std::ranges::any_of(
      parts, [](const Type& part) { return part.is_domain || part.has_domain_inside(); });
}

// The output of xml drops a leading newline, and its cast to text does not.
std::string Type::exact_text(const std::string& value) const {
  if (!holds("xml")) return value;
  if (form == Form::kScalar) return value + "::text";
  if (form == Form::kArray) {
    return fill(kArrayText, {{"array", value},
                             {"empty", "'{}'"},
                             {"element", parts[0].exact_text("elements.element")}});
  }
  if (form != Form::kComposite) return value;
  std::vector<std::string> fields;
  fields.reserve(parts.size());
  for (const Type& part : parts)
    fields.push_back(part.exact_text('(' + value + ")." + quote_identifier(part.field)));
  // Unlike IS NULL, num_nulls() tells NULL from a row of NULLs.
  return fill(
      "CASE WHEN pg_catalog.num_nulls({value}) OPERATOR(pg_catalog.=) 0 "
      "THEN ROW({fields})::text END",
      {{"value", value}, {"fields", join(fields)}});
}

std::map<std::string, Type> describe_types(Connection& connection,
                                           const std::vector<std::string>& oids) {
  const Result found = connection.query(kTypesQuery, {array_text(oids)});
  std::map<std::string, Type> types;
  for (int row = 0; row < found.rows(); ++row)
    types.emplace(found.text(row, 0), from_catalog(connection, found, row));
  for (const std::string& oid : oids) {
    if (!types.contains(oid)) connection.fail("a column's type was dropped meanwhile");
  }
  return types;
}

}  // namespace hellpk::cli

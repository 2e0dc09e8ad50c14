#include "cli/compare/values.h"

#include <set>

#include "cli/base/text.h"

namespace hellpk::cli {
namespace {

using Form = Type::Form;
using Reading = Type::Reading;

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

// Unlike IS NULL, num_nulls() tells NULL from a row of NULLs.
constexpr const char* kUnlessNull =
    "CASE WHEN pg_catalog.num_nulls({value}) OPERATOR(pg_catalog.=) 0 THEN {result} END";

// ALTER TABLE widens the real 1.1 to 1.10000002384, and a dump to 1.1. Both become 1.1.
constexpr const char* kWidenedFloat = R"(
  CASE WHEN pg_catalog.abs({value}::float8) OPERATOR(pg_catalog.<) 1.4e-45::float8
         OR pg_catalog.abs({value}::float8) OPERATOR(pg_catalog.>) 3.4028235e38::float8 THEN {value}::float8
       WHEN {value}::float4::float8 OPERATOR(pg_catalog.=) {value}::float8 THEN {value}::float4::text::float8
       ELSE {value}::float8 END)";

// Writes each byte of the UTF-8 beyond ASCII as %303, which leaves the syntax as it is. Read back
// as its type, the value then has its keys in one order under any encoding.
constexpr const char* kInAscii = R"(
  pg_catalog.replace(pg_catalog.replace(pg_catalog.replace(pg_catalog.encode(pg_catalog.convert_to(
    pg_catalog.replace(pg_catalog.replace({text}, '%', '%045'), pg_catalog.chr(1), '%001'), 'UTF8'),
    'escape'), '\\', pg_catalog.chr(1)), '\', '%'), pg_catalog.chr(1), '\')::{type})";

// An OID that names nothing is printed as a number, and 0 as a hyphen.
constexpr const char* kQualifiedName = R"(
  CASE WHEN {text} OPERATOR(pg_catalog.~) '^([0-9]+|-)$' THEN {text}
       ELSE (pg_catalog.pg_identify_object('pg_catalog.{catalog}'::regclass::oid, {value}::oid, 0)).identity END)";

const std::map<std::string, std::string> kCatalogs{
    {"regclass", "pg_class"},      {"regcollation", "pg_collation"},
    {"regconfig", "pg_ts_config"}, {"regdictionary", "pg_ts_dict"},
    {"regoper", "pg_operator"},    {"regoperator", "pg_operator"},
    {"regproc", "pg_proc"},        {"regprocedure", "pg_proc"},
    {"regtype", "pg_type"}};

// The built-in types whose binary output is quicker than their text, or the same on more versions.
const std::map<std::string, std::string> kSendFunctions{{"char", "charsend"},
                                                        {"date", "date_send"},
                                                        {"time", "time_send"},
                                                        {"timetz", "timetz_send"},
                                                        {"timestamp", "timestamp_send"},
                                                        {"timestamptz", "timestamptz_send"},
                                                        {"interval", "interval_send"},
                                                        {"money", "cash_send"},
                                                        {"float4", "float4send"},
                                                        {"float8", "float8send"}};

// Types that hold each other's values, and what makes those values look alike.
struct Widening {
  std::set<std::string> scalars;
  Reading reading;
};
const std::array kWidenings{Widening{{"int8", "numeric"}, Reading::kNumber},
                            Widening{{"float4", "float8"}, Reading::kFloat},
                            Widening{{"date", "timestamp"}, Reading::kTimestamp},
                            Widening{{"bpchar", "text"}, Reading::kTrimmed},
                            Widening{{"bit", "varbit"}, Reading::kText},
                            Widening{{"text", "name", "citext", "enum"}, Reading::kText}};

// -1 if there is none. numeric.c adds 4 to the precision, shifted by 16 bits, and the scale.
int scale_of(const Type& numeric) {
  return numeric.modifier < 0 ? -1 : (numeric.modifier - 4) & 0xFFFF;
}

std::optional<Reading> reading_for(const Databases& databases, const Type& source,
                                   const Type& target) {
  const std::string& scalar = source.scalar;
  if (scalar != target.scalar) {
    for (const auto& [scalars, reading] : kWidenings) {
      if (scalars.contains(scalar) && scalars.contains(target.scalar)) return reading;
    }
    return std::nullopt;
  }
  if (scalar == "numeric" && scale_of(source) != scale_of(target)) return Reading::kNumber;
  if (scalar == "bpchar" && source.modifier != target.modifier) return Reading::kTrimmed;
  if (scalar == "xml") return Reading::kXml;
  if (!databases.have_same_bytes() &&
      (scalar == "jsonb" || scalar == "tsvector" || scalar == "hstore"))
    return Reading::kOrderedText;
  // A tsquery's binary output shows how it was put together, which a dump does not keep.
  const bool has_binary_output = source.has_binary_output && target.has_binary_output;
  return scalar == "tsquery" || !(has_binary_output || source.is_built_in) ? Reading::kText
                                                                           : Reading::kAsStored;
}

std::string unless_null(const std::string& value, const std::string& result) {
  return fill(kUnlessNull, {{"value", value}, {"result", result}});
}

// What the type's output function returns. Only a superuser can define a cast from a built-in type,
// and these few come with one that says something else.
std::string own_text(const Type& type, const std::string& value) {
  static const std::set<std::string> with_cast{"bool", "bpchar", "char", "inet", "cidr", "xml"};
  const bool may_cast = type.is_built_in && !with_cast.contains(type.scalar);
  return '(' +
         (may_cast ? value + "::text" : unless_null(value, "pg_catalog.concat(" + value + ')')) +
         " COLLATE pg_catalog.\"C\")";
}

enum class Purpose { kCopy, kCompare, kCompareWithSchemas };

// Nothing if the value's own text will do.
std::optional<std::string> rewritten_scalar(const Type& type, const std::string& value,
                                            Purpose purpose) {
  switch (type.reading) {
    case Reading::kNumber:
      return "pg_catalog.trim_scale(" + value + "::numeric)::text";
    case Reading::kFloat:
      return fill(kWidenedFloat, {{"value", value}}) + "::text";
    case Reading::kTimestamp:
      return value + "::timestamp::text";
    case Reading::kTrimmed:
      return "pg_catalog.rtrim(" + value + "::text)";
    case Reading::kXml:
      // Its output drops a plain declaration, and each time one leading newline. Its cast does not.
      if (purpose == Purpose::kCopy) return value + "::text";
      return "pg_catalog.ltrim(" + own_text(type, value) + ", pg_catalog.chr(10))";
    case Reading::kOrderedText:
      if (purpose == Purpose::kCopy) return std::nullopt;
      return own_text(type, fill(kInAscii, {{"text", own_text(type, value)}, {"type", type.name}}));
    default:
      if (purpose != Purpose::kCompareWithSchemas || !kCatalogs.contains(type.scalar) ||
          !type.is_built_in)
        return std::nullopt;
      return fill(kQualifiedName, {{"text", own_text(type, value)},
                                   {"catalog", kCatalogs.at(type.scalar)},
                                   {"value", value}});
  }
}

std::optional<std::string> rewritten(const Type& type, const std::string& value, Purpose purpose) {
  const auto in_c = [](const std::string& text) {
    return "((" + text + ") COLLATE pg_catalog.\"C\")";
  };
  if (type.form == Form::kScalar) {
    const auto text = rewritten_scalar(type, value, purpose);
    return text ? std::optional(in_c(*text)) : std::nullopt;
  }
  if (type.form == Form::kArray) {
    const auto element = rewritten(type.parts[0], "elements.element", purpose);
    if (!element) return std::nullopt;
    return in_c(fill(kArrayText, {{"array", value}, {"empty", "'{}'"}, {"element", *element}}));
  }
  if (type.form != Form::kComposite) return std::nullopt;

  std::vector<Type> parts = type.parts;
  bool is_rewritten = type.has_reordered_fields && purpose != Purpose::kCopy;
  if (is_rewritten) std::ranges::sort(parts, {}, &Type::field);
  std::vector<std::string> fields;
  for (const Type& part : parts) {
    const std::string field = '(' + value + ")." + quote_identifier(part.field);
    const auto text = rewritten(part, field, purpose);
    is_rewritten |= text.has_value();
    fields.push_back(text.value_or(field));
  }
  if (!is_rewritten) return std::nullopt;
  return in_c(unless_null(value, "ROW(" + join(fields) + ")::text"));
}

}  // namespace

bool match_types(const Databases& databases, Type& source, Type& target) {
  if (source.form != target.form || source.parts.size() != target.parts.size()) return false;
  if (source.form == Form::kScalar) {
    const std::optional<Reading> reading = reading_for(databases, source, target);
    source.reading = target.reading = reading.value_or(Reading::kAsStored);
    // Binary output converts text to the client's encoding, but not in a parallel worker.
    const bool converts = std::ranges::any_of(kSides, [&](Side side) {
      const std::string client = databases[side].client_encoding();
      return client != "SQL_ASCII" && client != databases[side].server_encoding();
    });
    if (converts && source.is_textual && !source.is_built_in)
      source.has_binary_output = target.has_binary_output = false;
    source.is_wide = target.is_wide = source.name == "bigint" || target.name == "bigint";
    return reading.has_value();
  }
  for (size_t i = 0; i < source.parts.size(); ++i) {
    const auto part = std::ranges::find(target.parts, source.parts[i].field, &Type::field);
    if (part == target.parts.end() || !match_types(databases, source.parts[i], *part)) return false;
    if (&*part != &target.parts[i])
      source.has_reordered_fields = target.has_reordered_fields = true;
  }
  const bool is_range = source.form == Form::kRange || source.form == Form::kMultirange;
  return !is_range || has_exact_text(source.parts[0]) ||
         source.parts[0].reading == Reading::kOrderedText;
}

bool suits_extension(const Databases& databases, const Type& type) {
  return !type.holds([&](const Type& part) {
    const bool is_encoded_in_order = part.reading == Reading::kOrderedText && part.is_built_in;
    return (part.reading != Reading::kAsStored && !is_encoded_in_order) ||
           (part.is_textual && databases.must_not_convert());
  });
}

bool has_exact_text(const Type& type) { return !rewritten(type, "", Purpose::kCompare); }

std::string copied_value(const Type& type, const std::string& value) {
  return rewritten(type, value, Purpose::kCopy).value_or(value);
}

std::string copied_text(const Type& type, const std::string& value) {
  return rewritten(type, value, Purpose::kCopy).value_or(own_text(type, value));
}

std::string compared_text(const Type& type, const std::string& value, bool names_need_schemas) {
  return rewritten(type, value,
                   names_need_schemas ? Purpose::kCompareWithSchemas : Purpose::kCompare)
      .value_or(own_text(type, value));
}

Canonical canonical(const Type& type, const std::string& value, bool names_need_schemas) {
  const std::string& scalar = type.scalar;
  if (type.form == Form::kScalar && type.reading == Reading::kAsStored) {
    if (!type.is_built_in && type.has_binary_output && scalar != "enum" && scalar != "citext") {
      // To call its send function takes a right to its schema. The record begins with the type's
      // OID.
      return {
          Canonical::kBytes,
          unless_null(value, "pg_catalog.substr(pg_catalog.record_send(ROW(" + value + ")), 9)")};
    }
    if (scalar == "int8" && type.is_wide) return {Canonical::kInt8, value + "::int8"};
    if (scalar == "int8" || scalar == "bool") return {Canonical::kInt4, value + "::int4"};
    if (scalar == "uuid") return {Canonical::kUuid, value + "::uuid"};
    if (scalar == "bytea") return {Canonical::kBytes, value + "::bytea"};
    if (const auto send = kSendFunctions.find(scalar); send != kSendFunctions.end()) {
      // A NaN has many bit patterns, of which a dump keeps one.
      const std::string sent = !scalar.starts_with("float")
                                   ? value
                                   : fill(
                                         "CASE WHEN pg_catalog.{type}eq({value}, 'NaN') THEN 'NaN' "
                                         "ELSE {value}::{type} END",
                                         {{"value", value}, {"type", scalar}});
      return {Canonical::kBytes, "pg_catalog." + send->second + '(' + sent + ')'};
    }
  }
  return {Canonical::kText, compared_text(type, value, names_need_schemas)};
}

}  // namespace hellpk::cli

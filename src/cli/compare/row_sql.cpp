#include "cli/compare/row_sql.h"

#include <numeric>
#include <random>
#include <span>

#include "cli/base/text.h"
#include "cli/compare/values.h"

namespace hellpk::cli {
namespace {

// The table keeps its own name, which --where may use. The line break ends a comment in that.
constexpr const char* kRows = R"((
  SELECT ({selection}
         ) IS TRUE, {columns} FROM {table} WHERE {filter}
  ) t (selected, {aliases}))";

// Anyone may define a cast from text to a type that they own. This calls its input function.
constexpr const char* kParsedText = R"((
  SELECT parsed.v FROM pg_catalog.json_to_record(pg_catalog.json_build_object('v', {text}))
    AS parsed (v {type})))";

constexpr const char* kLabel = R"((
  SELECT label FROM pg_catalog.unnest(pg_catalog.enum_range(NULL::{type})) AS label
  WHERE pg_catalog.concat(label) OPERATOR(pg_catalog.=) {text}))";

constexpr const char* kSha256Hash = R"(pg_catalog.concat('x', pg_catalog.encode(pg_catalog.sha256(
  pg_catalog.byteacat(pg_catalog.int8send({seed}), {bytes})), 'hex'))::bit(64)::int8)";

// hash_array_extended() is the one hash of a bytea that SQL can call before 18. It adds up the
// elements' hashes times powers of 31, of which a few hundred can cancel.
constexpr size_t kMostInArray = 8;

// Balanced, since the server recurses into it and a table may have 1,600 columns.
std::string exclusive_or(std::span<const std::string> terms) {
  if (terms.size() == 1) return terms[0];
  return "pg_catalog.int8xor(" + exclusive_or(terms.first(terms.size() / 2)) + ", " +
         exclusive_or(terms.subspan(terms.size() / 2)) + ')';
}

}  // namespace

RowSql::Expressions RowSql::columns(const std::string& alias) const {
  Expressions names;
  for (const Column& column : table_.columns)
    names.push_back(alias.empty() ? column.quoted : alias + '.' + column.quoted);
  return names;
}

std::string RowSql::from(const std::optional<std::string>& filter,
                         const std::optional<std::string>& selection) const {
  Expressions selected = columns("");
  selected.insert(selected.begin(),
                  table_.is_stored() ? "ctid, xmin, xmax" : "NULL::tid, NULL::xid, NULL::xid");
  Expressions aliases = numbered("c", table_.columns.size());
  aliases.insert(aliases.begin(), "address, version, claimant");
  return fill(kRows, {{"selection", selection.value_or("true")},
                      {"columns", join(selected)},
                      {"table", table_.rows()},
                      {"filter", filter.value_or("true")},
                      {"aliases", join(aliases)}});
}

RowSql::Expressions RowSql::row() const { return numbered("t.c", table_.columns.size()); }

// textsend() would do, were it not that a parallel worker has no client encoding.
std::string RowSql::text_bytes(const std::string& text) const {
  return "pg_catalog.convert_to(" + text + ", " + quote_literal(pair_.hashing.text_encoding) + ')';
}

std::string RowSql::value_bytes(size_t position, const std::string& value) const {
  const auto [form, sql] =
      canonical(table_.columns[position].type, value, /*names_need_schemas=*/true);
  if (form == Canonical::kText) return text_bytes(sql);
  if (form == Canonical::kBytes) return sql;
  return form == Canonical::kUuid ? "pg_catalog.uuid_send(" + sql + ')'
                                  : "pg_catalog.int8send(" + sql + "::int8)";
}

std::string RowSql::bytes(const Expressions& row, const std::vector<size_t>& positions) const {
  Expressions values(positions.size());
  std::ranges::transform(positions, values.begin(),
                         [&](size_t i) { return value_bytes(i, row[i]); });
  return "pg_catalog.array_send(ARRAY[" + join(values) + "]::bytea[])";
}

std::string RowSql::first_bytes(const Expressions& row, size_t count) const {
  std::vector<size_t> positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  return bytes(row, positions);
}

std::string RowSql::digest(const Expressions& row) const {
  return "pg_catalog.encode(pg_catalog.substr(pg_catalog.sha256(" + first_bytes(row, row.size()) +
         "), 1, 16), 'hex')";
}

// The last step makes the whole non-linear: otherwise two rows that swapped a value could keep
// their sum.
std::string RowSql::hash(const Expressions& row, size_t count) const {
  std::string mixed = mix(row, count, /*may_take_bare_integer=*/true);
  if (pair_.hashing.uses_sha256) return mixed;
  // The first argument brings the seed to a row of one integer too.
  return "pg_catalog.hashint4extended(" + std::to_string(pair_.hashing.seed >> 33) + ", " + mixed +
         ')';
}

std::string RowSql::scatter(const Expressions& row, size_t count) const {
  return mix(row, count, /*may_take_bare_integer=*/false);
}

// Each column is hashed under a seed of its own, so the exclusive or of the results depends on
// which value is where, and a NULL may stand as 0. A bigint enters a hash whole only as its seed.
std::string RowSql::mix(const Expressions& row, size_t count, bool may_take_bare_integer) const {
  std::mt19937_64 random(pair_.hashing.seed);
  const auto seed = [&] {
    return '\'' + std::to_string(static_cast<int64_t>(random())) + "'::int8";
  };
  if (pair_.hashing.uses_sha256)
    return fill(kSha256Hash, {{"seed", seed()}, {"bytes", first_bytes(row, count)}});

  Expressions terms;
  Expressions byteas;
  const auto add = [&](const char* function, const std::string& value,
                       const std::string& its_seed) {
    terms.push_back(std::string("coalesce(pg_catalog.") + function + '(' + value + ", " + its_seed +
                    "), '0')");
  };
  for (size_t i = 0; i < count; ++i) {
    const auto [form, sql] = canonical(table_.columns[i].type, row[i], !pair_.pins_search_path());
    if (form <= Canonical::kInt8 && std::exchange(may_take_bare_integer, false)) {
      // All other terms look random, so one integer can do without a hash of its own.
      terms.push_back("coalesce(" + sql + "::int8, " + seed() + ')');
    } else if (form == Canonical::kInt8) {
      add("hashint4extended", "0", "pg_catalog.int8xor(" + sql + ", " + seed() + ')');
    } else if (form == Canonical::kInt4 || form == Canonical::kUuid) {
      add(form == Canonical::kInt4 ? "hashint4extended" : "uuid_hash_extended", sql, seed());
    } else if (form == Canonical::kText && pair_.hashing.text_has_same_bytes) {
      add("hashtextextended", sql, seed());
    } else {
      byteas.push_back(form == Canonical::kText ? text_bytes(sql) : sql);
    }
    if (byteas.size() == kMostInArray || (i + 1 == count && !byteas.empty()))
      terms.push_back("pg_catalog.hash_array_extended(ARRAY[" + join(std::exchange(byteas, {})) +
                      "], " + seed() + ')');
  }
  return terms.empty() ? seed() : exclusive_or(terms);
}

// The operators let an index find the row. The bytes tell 1.0 from 1.00, as the comparison does.
std::string RowSql::same_value(size_t position, const std::string& value,
                               const std::string& wanted) const {
  const Column& column = table_.columns[position];
  const Type& type = column.type;
  std::string same_bytes =
      value_bytes(position, value) + " OPERATOR(pg_catalog.=) " + value_bytes(position, wanted);
  const auto is_looser_than_equals = [](const Type& part) {
    return part.reading == Type::Reading::kFloat || part.reading == Type::Reading::kTrimmed;
  };
  if (column.equality.empty() || type.holds(is_looser_than_equals)) return same_bytes;
  // Operators on enums do not take a domain, and one outside pg_catalog could be overloaded for it.
  const std::string cast = !column.operand_type.empty() ? "::" + column.operand_type
                           : type.scalar == "enum"      ? "::" + type.name
                                                        : "";
  const std::string equal = join({value + cast, column.equality, wanted + cast}, " ");
  return type.scalar == "int8" || type.scalar == "uuid" ? equal : equal + " AND " + same_bytes;
}

// The text may come from the other side, whose integers may be wider and enums have more labels.
std::string RowSql::has_text(size_t position, const std::string& value,
                             const std::string& text) const {
  const Type& type = table_.columns[position].type;
  const bool is_scalar = type.form == Type::Form::kScalar;
  if (type.reading == Type::Reading::kNumber) {
    // An index on integers serves no comparison with numeric.
    return same_value(
        position, value,
        type.scalar == "numeric"
            ? text + "::numeric"
            : fill("CASE WHEN {text} OPERATOR(pg_catalog.~) '^-?[0-9]+$' THEN CASE WHEN "
                   "pg_catalog.numeric_ge({text}::numeric, -9223372036854775808) AND "
                   "pg_catalog.numeric_le({text}::numeric, 9223372036854775807) THEN {text}::int8 "
                   "END END",
                   {{"text", text}}));
  }
  // Reading a value of a domain would run its checks, which its owner wrote.
  if (!has_exact_text(type) ||
      (!is_scalar && (type.holds_scalar("enum") || type.has_domain_inside())))
    return compared_text(type, value) + " OPERATOR(pg_catalog.=) " + text;
  if (is_scalar && type.scalar != "enum")
    return same_value(position, value, text + "::" + (type.scalar == "int8" ? "int8" : type.name));
  return same_value(position, value,
                    fill(is_scalar ? kLabel : kParsedText, {{"type", type.name}, {"text", text}}));
}

std::string RowSql::same_key(const Expressions& row, const Expressions& wanted) const {
  if (pair_.is_keyless())
    return first_bytes(row, row.size()) + " OPERATOR(pg_catalog.=) " +
           first_bytes(wanted, row.size());
  std::vector<std::string> conditions(pair_.key_size);
  for (size_t i = 0; i < pair_.key_size; ++i) conditions[i] = same_value(i, row[i], wanted[i]);
  return join(conditions, " AND ");
}

std::string RowSql::join_keys(const Expressions& row, const Differences& differences) const {
  const std::vector<std::string> keys = numbered("k", std::max<size_t>(pair_.key_size, 1));
  std::vector<std::string> lists;
  std::vector<std::string> conditions;
  for (size_t i = 0; i < keys.size(); ++i) {
    std::vector<std::string> elements(differences.size());
    for (size_t n = 0; n < elements.size(); ++n)
      elements[n] = pair_.is_keyless() ? std::to_string(differences[n].row_hash)
                                       : differences[n].key[i].value_or("");
    lists.push_back("pg_catalog.unnest(" + quote_literal(array_text(elements)) + "::text[])");
    conditions.push_back(pair_.is_keyless()
                             ? hash(row, row.size()) + " OPERATOR(pg_catalog.=) k.k1::int8"
                             : has_text(i, row[i], "k." + keys[i]));
  }
  return fill(
      "JOIN ROWS FROM ({lists}) WITH ORDINALITY AS k ({keys}, position) ON {conditions}",
      {{"lists", join(lists)}, {"keys", join(keys)}, {"conditions", join(conditions, " AND ")}});
}

}  // namespace hellpk::cli

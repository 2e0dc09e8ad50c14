#include "cli/compare/plan.h"

#include <algorithm>
#include <regex>
#include <set>

#include "cli/base/console.h"
#include "cli/base/text.h"
#include "cli/replication/row_filter.h"

namespace hellpk::cli {
namespace {

using Names = std::vector<std::string>;

bool contains(const Names& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

// Splits at the commas outside double quotes, and trims.
Names split_lists(const Names& lists) {
  Names names;
  for (const std::string& list : lists) {
    if (std::ranges::count(list, '"') % 2 != 0)
      throw std::runtime_error("unmatched double quote in the column list " + list);
    static const std::regex name(R"(("[^"]*"|[^", ])( *("[^"]*"|[^", ]))*)");
    names.insert(names.end(), std::sregex_token_iterator(list.begin(), list.end(), name), {});
  }
  if (names.empty() && !lists.empty()) throw std::runtime_error("a list of columns is empty");
  return names;
}

// A column may be typed as SQL has it or, since shells eat quotes, as the catalog has it.
const Column* find_as_typed(const Table& table, const std::string& typed) {
  for (const Column& column : table.columns) {
    if (column.name == typed || quote_identifier(column.name) == typed) return &column;
  }
  return table.find(lower_case(typed));
}

class Planner {
 public:
  Planner(const Databases& databases, const CompareOptions& options, bool reads_values)
      : databases_(databases),
        options_(options),
        reads_values_(reads_values),
        replication_(databases),
        key_(split_lists(options.key)),
        chosen_(split_lists(options.columns)),
        excluded_(split_lists(options.excluded_columns)) {}

  Plan plan() {
    Plan plan;
    std::set<Both<std::string>> seen;
    Names names = options_.all ? all_tables() : options_.tables;
    for (size_t i = 0; i < names.size(); ++i) {
      set_activity("reading the definition of " + names[i]);
      try {
        TablePair pair = pair_up(names[i]);
        if (!seen.insert({pair.tables[kSource].oid, pair.tables[kTarget].oid}).second) continue;
        if (!options_.all) add_heirs(pair.tables[kSource], names);
        plan.pairs.push_back(std::move(pair));
      } catch (const DatabaseError& error) {
        if (!databases_.are_open()) throw;
        if (!contains(plan.errors, error.what())) plan.errors.emplace_back(error.what());
      }
    }
    for (const std::string& typed : excluded_) {
      if (plan.errors.empty() && !excluded_found_.contains(typed)) {
        throw std::runtime_error("--exclude-columns: no table has a column " + typed);
      }
    }
    return plan;
  }

 private:
  // Where one side subscribes to the other, those that it is meant to have.
  Names all_tables() const {
    const Both<Names> names =
        on_both_sides([&](Side side) { return list_tables(databases_[side]); });
    std::set<std::string> all(names[kSource].begin(), names[kSource].end());
    all.insert(names[kTarget].begin(), names[kTarget].end());

    Names wanted;
    Names skipped;
    for (const std::string& name : all) (is_left_out(name) ? skipped : wanted).push_back(name);
    if (!skipped.empty()) note("not published, so not compared: " + join(skipped));
    if (wanted.empty()) throw std::runtime_error("--all found no table to compare");
    return wanted;
  }

  bool is_left_out(const std::string& name) const {
    bool replicating = false;
    for (const Side side : kSides) {
      const Publications* publications = replication_.publications_of(side);
      if (!publications) continue;
      replicating = true;
      // Unlike to_regclass(), this needs no right to the schema.
      const Result oid = databases_[side].query(
          "SELECT oid FROM pg_class WHERE relname = (parse_ident($1))[2]::name "
          "AND relnamespace = to_regnamespace(quote_ident((parse_ident($1))[1]))",
          {name});
      if (oid.rows() > 0 && publications->of({oid.text(0, 0)})) return false;
    }
    return replicating;
  }

  void add_heirs(const Table& table, Names& names) const {
    if (!table.without_heirs) return;
    const bool published = !is_left_out(table.name);
    for (const std::string& heir : table.heirs) {
      if (!contains(names, heir) && !(published && is_left_out(heir))) names.push_back(heir);
    }
  }

  // Where both sides have the same heirs, each is compared as a table of its own: it may have more
  // columns, repeat its parent's keys, and is where its missing rows belong.
  Both<Table> describe(const std::string& name) const {
    Both<Table> tables =
        on_both_sides([&](Side side) { return describe_table(databases_[side], name); });
    const auto& [source, target] = tables;
    if (source.oid == target.oid && databases_.are_one()) {
      throw DatabaseError("SOURCE and TARGET are the same database, so " + source.name +
                          " would be compared with itself");
    }
    if (!source.heirs.empty() && source.heirs == target.heirs) {
      for (Table& table : tables) table.leave_out_heirs();
    }
    return tables;
  }

  TablePair pair_up(const std::string& name) {
    TablePair pair;
    const Both<Table> whole = describe(name);
    pair.replicated = replication_.of(whole);
    if (options_.where) pair.where = databases_.from_utf8(*options_.where);

    Names columns = key_columns(whole);
    pair.key_size = columns.size();
    const Names chosen = chosen_.empty() ? all_columns(whole) : resolve(whole, chosen_);
    const Names excluded = excluded_columns(whole);
    const Names withheld = withheld_columns(whole, pair.replicated);
    for (const std::string& column : columns) {
      if (contains(excluded, column))
        refuse(whole, column, "is in the key, and cannot be excluded");
      if (contains(withheld, column)) refuse(whole, column, "is in the key, but is not published");
    }
    for (const std::string& column : chosen) {
      if (contains(columns, column) || contains(excluded, column)) continue;
      if (!contains(withheld, column)) {
        columns.push_back(column);
      } else if (!chosen_.empty()) {
        refuse(whole, column, "is not published");
      }
    }

    pair.tables = whole;
    for (const Side side : kSides) pair.tables[side].columns.clear();
    for (const std::string& column : columns) {
      check_alike(whole, column);
      for (const Side side : kSides) {
        Column& kept = pair.tables[side].columns.emplace_back(*whole[side].find(column));
        kept.as_bytes = databases_.as_bytes() && kept.type.holds_text();
      }
    }
    // Keys are matched by their text.
    for (size_t i = 0; i < pair.key_size; ++i) {
      if (pair.tables[kSource].columns[i].type.layout() !=
          pair.tables[kTarget].columns[i].type.layout())
        refuse(whole, columns[i], "is in the key, and its fields are in another order in TARGET");
    }
    if (reads_values_ || !pair.replicated.feeds.empty()) {
      pair.tables = on_both_sides(
          [&](Side side) { return with_equalities(databases_[side], pair.tables[side]); });
    }
    return pair;
  }

  Names key_columns(const Both<Table>& tables) const {
    if (!key_.empty()) return resolve(tables, key_);
    for (const Table& table : tables) {
      if (!table.key.empty()) return table.key;
    }
    throw DatabaseError(
        "table " + tables[kSource].name +
        " has no primary key\nHINT: Name the columns that identify a row with --key.");
  }

  static Names all_columns(const Both<Table>& tables) {
    Names names;
    for (const Table& table : tables) {
      for (const Column& column : table.columns) names.push_back(column.name);
    }
    return names;
  }

  static Names resolve(const Both<Table>& tables, const Names& typed_names) {
    Names names;
    for (const std::string& typed : typed_names) {
      const Column* column = find_as_typed(tables[kSource], typed);
      if (!column) {
        throw DatabaseError("SOURCE: table " + tables[kSource].name + " has no column " + typed);
      }
      if (!contains(names, column->name)) names.push_back(column->name);
    }
    return names;
  }

  Names excluded_columns(const Both<Table>& tables) {
    Names names;
    for (const std::string& typed : excluded_) {
      for (const Table& table : tables) {
        if (const Column* column = find_as_typed(table, typed)) {
          names.push_back(column->name);
          excluded_found_.insert(typed);
        }
      }
    }
    return names;
  }

  // A generated column is not sent, yet must agree if both sides compute it from whole rows.
  static Names withheld_columns(const Both<Table>& tables, const Replicated& replicated) {
    Names names;
    for (const Side upstream : kSides) {
      if (!replicated.published[upstream]) continue;
      const auto& withheld = replicated.published[upstream]->withheld_columns;
      const auto generated_on = [&](Side side, const std::string& name) {
        const Column* column = tables[side].find(name);
        return column && column->generated;
      };
      const bool whole_rows = std::ranges::all_of(
          withheld, [&](const std::string& name) { return generated_on(upstream, name); });
      for (const std::string& name : withheld) {
        if (!whole_rows || !generated_on(other(upstream), name)) names.push_back(name);
      }
    }
    return names;
  }

  static void check_alike(const Both<Table>& tables, const std::string& name) {
    const std::string hint = "\nHINT: Leave it out with --exclude-columns.";
    const Column* source = tables[kSource].find(name);
    const Column* target = tables[kTarget].find(name);
    if (!source || !target) {
      refuse(tables, name,
             std::string("exists only in ") + label_of(source ? kSource : kTarget) + hint);
    }
    if (source->type.encoding() == target->type.encoding()) return;
    refuse(tables, name,
           fill(source->declared_type == target->declared_type
                    ? "has type {source}, which SOURCE and TARGET define differently"
                    : "has type {source} in SOURCE but {target} in TARGET",
                {{"source", source->declared_type}, {"target", target->declared_type}}) +
               hint);
  }

  [[noreturn]] static void refuse(const Both<Table>& tables, const std::string& column,
                                  const std::string& problem) {
    throw DatabaseError("column " + quote_identifier(column) + " of " + tables[kSource].name + " " +
                        problem);
  }

  const Databases& databases_;
  const CompareOptions& options_;
  const bool reads_values_;
  const Replication replication_;
  const Names key_;
  const Names chosen_;
  const Names excluded_;
  std::set<std::string> excluded_found_;
};

}  // namespace

std::optional<std::string> TablePair::published_rows(Side side) const {
  const std::optional<Published>& sent = replicated.published[side];
  const std::optional<Published>& received = replicated.published[other(side)];
  if (sent && received) {
    if (!sent->row_filter || !received->row_filter_in_subscriber) return std::nullopt;
    return '(' + *sent->row_filter + ") OR (" + *received->row_filter_in_subscriber + ')';
  }
  if (received && received->copied_once) return '(' + *received->copied_once + ") IS NOT TRUE";
  return sent ? sent->row_filter : std::nullopt;
}

std::optional<std::string> TablePair::compared_rows(Side side) const {
  std::vector<std::string> conditions;
  // The line break ends a comment that the expression may end with.
  if (where) conditions.push_back('(' + *where + "\n)");
  if (const auto published = published_rows(side)) conditions.push_back('(' + *published + ')');
  return conditions.empty() ? std::nullopt : std::optional(join(conditions, " AND "));
}

void set_search_path(Connection& connection, const TablePair& pair) {
  // Only under the pinned path do such values come with their schemas.
  const bool holds_names =
      std::ranges::any_of(pair.tables[kSource].columns, &Type::holds_object_names, &Column::type);
  const bool filter_needs_it = std::ranges::any_of(kSides, [&](Side side) {
    return has_implicit_equality(pair.published_rows(side).value_or(""));
  });
  if (!pair.where && (holds_names || filter_needs_it)) {
    connection.pin_search_path();
  } else {
    connection.use_user_search_path(/*with_extension=*/pair.where.has_value());
  }
}

Plan make_plan(const Databases& databases, const CompareOptions& options, bool reads_values) {
  return Planner(databases, options, reads_values).plan();
}

}  // namespace hellpk::cli

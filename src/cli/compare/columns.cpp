#include "cli/compare/columns.h"

#include "cli/base/text.h"
#include "cli/compare/values.h"

namespace hellpk::cli {
namespace {

using Names = std::vector<std::string>;

bool contains(const Names& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

Names split_lists(const Names& lists) {
  Names names;
  for (const std::string& list : lists)
    std::ranges::copy_if(split_outside_quotes(list, ','), std::back_inserter(names),
                         &std::string::size);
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

Names all_columns(const Both<Table>& tables) {
  Names names;
  for (const Table& table : tables) {
    for (const Column& column : table.columns) names.push_back(column.name);
  }
  return names;
}

Names resolve(const Both<Table>& tables, const Names& typed_names) {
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

// A generated column is not sent, yet must agree if both sides compute it from whole rows.
Names withheld_columns(const Both<Table>& tables, const Replicated& replicated) {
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

[[noreturn]] void refuse(const Both<Table>& tables, const std::string& column,
                         const std::string& problem) {
  throw DatabaseError("column " + quote_identifier(column) + " of " + tables[kSource].name + " " +
                      problem);
}

void add_column(const Databases& databases, const Both<Table>& whole, const std::string& name,
                Both<Table>& compared) {
  const std::string hint = "\nHINT: Leave it out with --exclude-columns.";
  for (const Side side : kSides) {
    const Column* column = whole[side].find(name);
    if (!column) {
      refuse(whole, name,
             fill("exists only in {other}\nHINT: Add it in {side}, or leave it out with "
                  "--exclude-columns.",
                  {{"other", label_of(other(side))}, {"side", label_of(side)}}));
    }
    compared[side].columns.push_back(*column);
  }
  Column& source = compared[kSource].columns.back();
  Column& target = compared[kTarget].columns.back();
  if (match_types(databases, source.type, target.type)) return;
  refuse(whole, name,
         fill(source.declared_type == target.declared_type
                  ? "has type {source}, which SOURCE and TARGET define differently"
                  : "has type {source} in SOURCE but {target} in TARGET",
              {{"source", source.declared_type}, {"target", target.declared_type}}) +
             hint);
}

}  // namespace

Names split_outside_quotes(const std::string& text, char separator) {
  Names pieces(1);
  bool in_quotes = false;
  for (const char c : text) {
    in_quotes ^= c == '"';
    if (c == separator && !in_quotes) {
      pieces.emplace_back();
    } else if (c != ' ' || !pieces.back().empty()) {
      pieces.back() += c;
    }
  }
  if (in_quotes) throw std::runtime_error("unmatched double quote in " + text);
  for (std::string& piece : pieces) piece.erase(piece.find_last_not_of(' ') + 1);
  return pieces;
}

bool is_excluded_column(const CompareOptions& options, const std::string& name) {
  return std::ranges::any_of(split_lists(options.excluded_columns), [&](const std::string& typed) {
    return name == typed || quote_identifier(name) == typed || name == lower_case(typed);
  });
}

ColumnChooser::ColumnChooser(const Databases& databases, const CompareOptions& options)
    : databases_(databases),
      skips_unpaired_(options.checks_schema),
      chosen_(split_lists(options.columns)),
      excluded_(split_lists(options.excluded_columns)),
      unused_exclusions_(excluded_.begin(), excluded_.end()) {
  Names for_all_tables;
  for (const std::string& typed : options.key) {
    const Names parts = split_outside_quotes(typed, ':');
    if (parts.size() == 1) {
      for_all_tables.push_back(typed);
      continue;
    }
    if (parts.size() > 2 || parts[0].empty())
      throw std::runtime_error("--key takes A,B or TABLE:A,B, not " + typed);
    const std::optional<std::string> oid = databases[kSource].find_relation(parts[0]);
    if (!oid) throw std::runtime_error("--key: table " + parts[0] + " does not exist in SOURCE");
    std::ranges::move(split_lists({parts[1]}), std::back_inserter(table_keys_[*oid]));
    unused_keys_[*oid] = parts[0];
  }
  key_ = split_lists(for_all_tables);
}

Names ColumnChooser::choose(TablePair& pair) {
  const Both<Table> whole = pair.tables;
  const Names chosen = chosen_.empty() ? all_columns(whole) : resolve(whole, chosen_);
  const Names excluded = excluded_columns(whole);
  const Names withheld = pair.only_published ? withheld_columns(whole, pair.replicated) : Names();
  Names left_out = excluded;
  left_out.insert(left_out.end(), withheld.begin(), withheld.end());

  Names columns = key_columns(whole, left_out);
  pair.key_size = columns.size();
  Names unpaired;
  for (const std::string& column : columns) {
    if (contains(excluded, column)) refuse(whole, column, "is in the key, and cannot be excluded");
    if (contains(withheld, column)) refuse(whole, column, "is in the key, but is not published");
  }
  for (const std::string& column : chosen) {
    if (contains(columns, column) || contains(excluded, column)) continue;
    const bool is_paired = whole[kSource].find(column) && whole[kTarget].find(column);
    if (contains(withheld, column)) {
      if (!chosen_.empty()) refuse(whole, column, "is not published");
    } else if (is_paired || !skips_unpaired_ || !chosen_.empty()) {
      columns.push_back(column);
    } else {
      unpaired.push_back(column);
    }
  }

  for (Table& table : pair.tables) table.columns.clear();
  pair.by_sql = !databases_.have_extension() || pair.is_keyless() ||
                !std::ranges::all_of(whole, &Table::is_stored);
  for (size_t i = 0; i < columns.size(); ++i) {
    add_column(databases_, whole, columns[i], pair.tables);
    const Type& type = pair.tables[kSource].columns[i].type;
    // The extension matches keys by their own text.
    pair.by_sql |=
        !suits_extension(databases_, type) || (i < pair.key_size && !has_exact_text(type));
    if (i < pair.key_size && type.holds(&Type::has_reordered_fields))
      refuse(whole, columns[i], "is in the key, and its fields are in another order in TARGET");
  }
  return unpaired;
}

void ColumnChooser::check_all_used() const {
  if (!unused_exclusions_.empty())
    throw std::runtime_error("--exclude-columns: no table has a column " +
                             *unused_exclusions_.begin());
  if (!unused_keys_.empty())
    throw std::runtime_error("--key: table " + unused_keys_.begin()->second +
                             " is not among those compared");
}

// Empty if there is none.
Names ColumnChooser::key_columns(const Both<Table>& tables, const Names& left_out) {
  unused_keys_.erase(tables[kSource].oid);
  if (table_keys_.contains(tables[kSource].oid))
    return resolve(tables, table_keys_[tables[kSource].oid]);
  if (!key_.empty()) return resolve(tables, key_);
  const auto is_paired = [&](const std::string& column) {
    return tables[kSource].find(column) && tables[kTarget].find(column);
  };
  const auto is_usable = [&](const std::string& column) {
    return is_paired(column) && !contains(left_out, column);
  };
  // A copy may have gained a key of its own, in a column that is then not compared.
  for (const Table& table : tables) {
    if (!table.key.empty() && std::ranges::all_of(table.key, is_paired)) return table.key;
  }
  for (const Table& table : tables) {
    for (const Names& key : table.unique_keys) {
      if (!table.includes_heirs() && std::ranges::all_of(key, is_usable)) return key;
    }
  }
  return {};
}

Names ColumnChooser::excluded_columns(const Both<Table>& tables) {
  Names names;
  for (const std::string& typed : excluded_) {
    for (const Table& table : tables) {
      if (const Column* column = find_as_typed(table, typed)) {
        names.push_back(column->name);
        unused_exclusions_.erase(typed);
      }
    }
  }
  return names;
}

}  // namespace hellpk::cli

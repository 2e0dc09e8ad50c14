#include "cli/compare/plan.h"

#include <random>

#include "cli/base/console.h"
#include "cli/base/text.h"
#include "cli/catalog/relations.h"
#include "cli/catalog/tables.h"
#include "cli/compare/columns.h"

namespace hellpk::cli {
namespace {

using Oids = Both<std::string>;

// Two relations to compare, or the reason why they were not found.
struct Candidate {
  std::string name;
  Oids oids{};
  std::optional<std::string> error{};
};

// TABLE or OLD=NEW.
Both<std::string> names_in(const std::string& typed) {
  const std::vector<std::string> names = split_outside_quotes(typed, '=');
  if (names.size() > 2 || names.front().empty() || names.back().empty()) {
    throw std::runtime_error("cannot read " + typed +
                             " as a table, or as OLD=NEW\n"
                             "HINT: Write the name in SOURCE, one =, and the name in TARGET.");
  }
  return {names.front(), names.back()};
}

std::string missing_table(Side side, const std::string& name) {
  const bool has_capitals = name.find('"') == name.npos && name != lower_case(name);
  return label_of(side) + (": table " + name) + " does not exist" +
         (has_capitals
              ? "\nHINT: Capitals need double quotes that the shell keeps, as in '\"Orders\"'."
              : "");
}

Hashing hashing_for(const Databases& databases, const CompareOptions& options) {
  std::random_device entropy;
  return {
      .seed = std::uniform_int_distribution<uint64_t>()(entropy),
      .uses_sha256 = options.sha256 || !databases.have_known_hashes(),
      .text_has_same_bytes = databases.have_same_bytes(),
      .text_encoding = databases[kSource].client_encoding() == databases[kTarget].client_encoding()
                           ? databases[kSource].client_encoding()
                           : "SQL_ASCII"};
}

class Planner {
 public:
  Planner(const Databases& databases, const CompareOptions& options)
      : databases_(databases),
        options_(options),
        replication_(databases, options.assumed_subscriptions),
        columns_(databases, options),
        hashing_(hashing_for(databases, options)) {}

  Plan plan() && {
    set_activity("reading the tables' definitions");
    plan_.selection = Selection(databases_, options_.schemas, options_.excluded_tables);
    plan_.has_subscriptions = replication_.has_subscriptions();
    plan_.standby_feed = replication_.standby_feed();
    add(options_.all ? all_tables() : named_tables(options_.tables));
    if (!options_.all) add(named_tables(heirs()));
    if (plan_.errors.empty()) columns_.check_all_used();
    return std::move(plan_);
  }

 private:
  std::vector<Candidate> all_tables() {
    if (const auto& name = replication_.lacks_publication(); name && options_.published) {
      throw std::runtime_error("cannot tell which tables are published, as subscription " + *name +
                               " names a publication that does not exist\nHINT: Create it, or drop "
                               "it from the subscription.");
    }
    Both<Relations> relations = list_relations(databases_);
    for (Relations& listed : relations)
      std::erase_if(listed, [](const auto& entry) { return entry.second.kind == 'S'; });
    const bool takes_views = options_.checks_schema && !options_.published;
    std::map<RawName, std::string> listed;
    for (const Side side : kSides) {
      for (const auto& [raw, relation] : relations[side]) {
        if (relation.has_rows_to_compare() && (relation.kind != 'm' || takes_views))
          listed.emplace(raw, relation.name);
      }
    }

    std::vector<Candidate> candidates;
    bool is_any_selected = false;
    for (const auto& [raw, name] : listed) {
      if (plan_.selection.excludes(raw)) plan_.excluded.push_back(name);
      if (!plan_.selection.includes(raw.first, raw.second)) continue;
      is_any_selected = true;
      plan_.listed.insert(name);
      const Relation& source = relations[kSource][raw];
      const Relation& target = relations[kTarget][raw];
      const Oids oids{source.oid, target.oid};
      const bool is_paired = !source.oid.empty() && !target.oid.empty();
      if (is_unpublished(oids)) {
        plan_.unpublished.push_back(name);
      } else if (is_paired && (source.unlogged_on_standby || target.unlogged_on_standby)) {
        plan_.unlogged.push_back(name);
      } else if (options_.checks_schema && !(is_paired && source.populated == target.populated)) {
        plan_.one_sided.push_back(name);
      } else if (source.populated || !options_.checks_schema) {
        candidates.push_back({name, oids});
        if (!is_paired)
          candidates.back().error = missing_table(source.oid.empty() ? kSource : kTarget, name);
      }
    }
    if (options_.checks_schema ? !is_any_selected : candidates.empty())
      throw std::runtime_error(
          "--all found no table to compare" +
          std::string(plan_.unpublished.empty() ? "" : ", as none is published"));
    std::ranges::sort(candidates, {}, &Candidate::name);
    return candidates;
  }

  std::vector<Candidate> named_tables(const std::vector<std::string>& typed) const {
    if (typed.empty()) return {};
    Both<std::vector<Query>> queries;
    for (const std::string& names : typed) {
      for (const Side side : kSides)
        queries[side]
            .emplace_back(databases_[side].relation_query(names_in(names)[side]))
            .may_fail = true;
    }
    const auto found =
        on_both_sides([&](Side side) { return databases_[side].pipeline(queries[side]); });
    std::vector<Candidate> candidates;
    for (size_t i = 0; i < typed.size(); ++i) {
      Candidate& candidate = candidates.emplace_back(Candidate{typed[i]});
      for (const Side side : {kTarget, kSource}) {
        if (found[side][i].error()) {
          candidate.error = *found[side][i].error();
        } else if (found[side][i].is_null(0, 0)) {
          candidate.error = missing_table(side, names_in(typed[i])[side]);
        } else {
          candidate.oids[side] = found[side][i].view(0, 0);
        }
      }
    }
    return candidates;
  }

  // Those that a named parent brings with it. Each names all below it, however deep.
  std::vector<std::string> heirs() {
    std::vector<std::string> names;
    for (const TablePair& pair : plan_.pairs) {
      const Table& parent = pair.tables[kSource];
      if (!parent.without_heirs) continue;
      const bool is_published = !is_unpublished({parent.oid, pair.tables[kTarget].oid});
      for (const Candidate& heir : named_tables(parent.heirs)) {
        if (!excluded_heirs_.contains(heir.oids[kSource]) &&
            !(is_published && is_unpublished(heir.oids)))
          names.push_back(heir.name);
      }
    }
    return names;
  }

  // Whether one side subscribes to the other, though not to this table, and that is to count.
  bool is_unpublished(const Oids& oids) const {
    return options_.published && replication_.has_publisher() &&
           std::ranges::none_of(kSides, [&](Side side) {
             const Publications* publications = replication_.publications_of(side);
             return publications && publications->carry_part_of(oids[side]);
           });
  }

  void add(std::vector<Candidate> candidates) {
    std::erase_if(candidates, [&](const Candidate& candidate) {
      return !candidate.error && !seen_.insert(candidate.oids).second;
    });
    if (candidates.empty()) return;
    const Both<Tables> described = on_both_sides([&](Side side) {
      std::vector<std::string> oids;
      for (const Candidate& candidate : candidates) {
        if (!candidate.error) oids.push_back(candidate.oids[side]);
      }
      return Tables(databases_[side], oids);
    });
    for (const auto& [name, oids, error] : candidates) {
      try {
        if (error) throw DatabaseError(*error);
        plan_.pairs.push_back(
            pair_up({described[kSource].at(oids[kSource]), described[kTarget].at(oids[kTarget])}));
      } catch (const DatabaseError& problem) {
        if (std::ranges::count(plan_.errors, problem.what(), &PlanError::message) == 0)
          plan_.errors.push_back({name, problem.what()});
      }
    }
  }

  TablePair pair_up(Both<Table> tables) {
    const auto& [source, target] = tables;
    if (source.oid == target.oid && databases_.are_one()) {
      throw DatabaseError("SOURCE and TARGET are the same database, so " + source.name +
                          " would be compared with itself");
    }
    // Where both sides have the same heirs, each is compared as a table of its own: it may have
    // more columns, repeat its parent's keys, and is where its missing rows belong.
    if (!source.heirs.empty() && source.heirs == target.heirs) {
      for (Table& table : tables) table.leave_out_heirs();
    }
    TablePair pair;
    pair.replicated = replication_.of(tables);
    pair.tables = std::move(tables);
    pair.hashing = hashing_;
    pair.where = options_.where;
    pair.only_published = options_.published;
    for (const Side side : kSides) exclude_members(pair, side);
    for (const std::string& column : columns_.choose(pair))
      plan_.one_sided.push_back(pair.name() + '.' + quote_identifier(column));
    return pair;
  }

  void exclude_members(TablePair& pair, Side side) {
    const Table& table = pair.tables[side];
    for (const auto& [oid, member] : table.descendants) {
      if (!is_excluded(table, member)) continue;
      if (table.without_heirs) {
        if (side == kSource) excluded_heirs_.insert(oid);
      } else {
        pair.excluded_members[side].push_back(oid);
      }
      if (std::ranges::count(plan_.excluded, member.name) == 0)
        plan_.excluded.push_back(member.name);
    }
  }

  // A partition goes with the one that it is a part of.
  bool is_excluded(const Table& table, const Descendant& member) const {
    const auto parent = table.descendants.find(member.parent);
    return plan_.selection.excludes(member.raw_name) ||
           (table.kind == 'p' && parent != table.descendants.end() &&
            is_excluded(table, parent->second));
  }

  const Databases& databases_;
  const CompareOptions& options_;
  const Replication replication_;
  ColumnChooser columns_;
  const Hashing hashing_;
  Plan plan_;
  std::set<Oids> seen_;
  std::set<std::string> excluded_heirs_;  // OIDs in SOURCE
};

}  // namespace

Plan make_plan(const Databases& databases, const CompareOptions& options) {
  return Planner(databases, options).plan();
}

}  // namespace hellpk::cli

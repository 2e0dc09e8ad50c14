#include "cli/completeness/sequences.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <sstream>

#include "cli/base/text.h"

namespace hellpk::cli {
namespace {

// A step past either end of bigint must not wrap.
__extension__ using Wide = __int128;

// Each stays locked until its statement ends. A session has 16 locks that need no shared table.
constexpr size_t kReadAtOnce = 16;

// Whether an unlogged table's sequence is unlogged too depends on the version that made it.
constexpr const char* kSequencesQuery = R"(
  SELECT seqrelid, seqincrement, seqmin, seqmax, seqcycle, refobjid, attname, users,
         seqrelid IN (SELECT oid FROM pg_class WHERE relpersistence = 'u')
           AND coalesce(refobjid, 0) NOT IN (SELECT oid FROM pg_class WHERE relpersistence = 'u')
  FROM pg_sequence
  LEFT JOIN (pg_depend JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid))
    ON objid = seqrelid AND deptype IN ('a', 'i')
   AND classid = 'pg_class'::regclass AND refclassid = 'pg_class'::regclass
  LEFT JOIN (SELECT refobjid AS seqrelid, string_agg(adrelid::text, ' ') AS users
             FROM pg_depend JOIN pg_attrdef ON oid = objid
             WHERE classid = 'pg_attrdef'::regclass AND refclassid = 'pg_class'::regclass
             GROUP BY 1) used USING (seqrelid))";

struct Position {
  int64_t last_value = 0;
  bool is_called = false;
};

struct Sequence {
  const Namesakes* namesakes = nullptr;
  const Item* relation = nullptr;
  int64_t increment = 1;
  int64_t least = 0;
  int64_t greatest = 0;
  bool cycles = false;
  bool unlogged = false;
  bool has_owner = false;
  std::pair<const Namesakes*, std::string> owner;  // a table and its column, if any
  std::vector<std::string> tables;
  Position position;

  Wide next() const { return Wide{position.last_value} + (position.is_called ? increment : 0); }
  std::string definition() const {
    return "INCREMENT " + std::to_string(increment) + " MINVALUE " + std::to_string(least) +
           " MAXVALUE " + std::to_string(greatest) + (cycles ? " CYCLE" : "") +
           (unlogged ? " UNLOGGED" : "");
  }
};
using Pair = Both<Sequence>;

std::vector<Sequence> describe(const Result& found, const Inventory& inventory, Side side) {
  std::vector<Sequence> sequences;
  for (int row = 0; row < found.rows(); ++row) {
    const Namesakes* namesakes = inventory.find(side, found.text(row, 0));
    const Namesakes* owner = inventory.find(side, found.text(row, 5));
    if (!namesakes) continue;
    std::istringstream tables(found.text(row, 5) + ' ' + found.text(row, 7));
    sequences.push_back({.namesakes = namesakes,
                         .relation = &*(*namesakes)[side],
                         .increment = found.integer(row, 1),
                         .least = found.integer(row, 2),
                         .greatest = found.integer(row, 3),
                         .cycles = found.boolean(row, 4),
                         .unlogged = found.boolean(row, 8),
                         .has_owner = !found.is_null(row, 5),
                         .owner = {owner, found.text(row, 6)},
                         .tables = {std::istream_iterator<std::string>(tables), {}},
                         .position = {}});
  }
  std::ranges::sort(sequences, {}, &Sequence::namesakes);
  return sequences;
}

std::vector<Result> read_in_groups(Connection& connection, const std::vector<std::string>& items,
                                   const std::function<Query(std::vector<std::string>)>& query) {
  std::vector<Query> queries;
  for (size_t first = 0; first < items.size(); first += kReadAtOnce) {
    queries.push_back(query(
        {items.begin() + first, items.begin() + std::min(items.size(), first + kReadAtOnce)}));
  }
  return connection.pipeline(queries);
}

// The function behind pg_sequences spares planning a scan of each. But only a SELECT from the
// sequence itself shows where one starts that has not been used since a RESTART.
void read_positions(Connection& connection, std::vector<Pair>& pairs, Side side) {
  std::vector<std::string> oids(pairs.size());
  std::ranges::transform(pairs, oids.begin(),
                         [&](const Pair& pair) { return pair[side].relation->oid; });
  const auto of_last_values = [](const std::vector<std::string>& group) {
    return Query{"SELECT pg_sequence_last_value(unnest($1::regclass[]))", {array_text(group)}};
  };
  std::vector<std::string> scans;
  size_t i = 0;
  for (const Result& found : read_in_groups(connection, oids, of_last_values)) {
    for (int row = 0; row < found.rows(); ++row, ++i) {
      Sequence& sequence = pairs.at(i)[side];
      if (found.is_null(row, 0)) {
        scans.push_back("SELECT " + std::to_string(i) + ", last_value, is_called FROM " +
                        sequence.relation->name);
      } else {
        sequence.position = {found.integer(row, 0), true};
      }
    }
  }
  const auto of_scans = [](const std::vector<std::string>& group) {
    return Query{join(group, " UNION ALL ")};
  };
  for (const Result& found : read_in_groups(connection, scans, of_scans)) {
    for (int row = 0; row < found.rows(); ++row)
      pairs.at(found.integer(row, 0))[side].position = {found.integer(row, 1),
                                                        found.boolean(row, 2)};
  }
}

// How far TARGET's next value is from being new. A sequence that was restarted may have handed out
// any value before the one that it stands on.
Wide shortfall(const Pair& pair) {
  const auto& [source, target] = pair;
  const int direction = source.increment > 0 ? 1 : -1;
  return direction * (source.position.last_value - target.next()) + source.position.is_called;
}

// Two servers may share one range by taking turns, so TARGET's keeps to its own steps.
std::optional<Position> position_past_source(const Pair& pair) {
  const auto& [source, target] = pair;
  if ((source.increment > 0) != (target.increment > 0)) return std::nullopt;
  const Wide stride = target.increment > 0 ? target.increment : -Wide{target.increment};
  const Wide steps = (shortfall(pair) + stride - 1) / stride;
  const Wide last = target.next() + (steps - 1) * target.increment;
  if (last < target.least || last > target.greatest) return std::nullopt;
  return Position{static_cast<int64_t>(last), true};
}

class SequenceComparison {
 public:
  SequenceComparison(const Databases& databases, const Inventory& inventory)
      : databases_(databases), inventory_(inventory) {}

  SequenceOutcome run(const Standby& standby) {
    for (const Side side : kSides) databases_[side].send(kSequencesQuery);
    const Both<Result> found = databases_.receive();
    pair_up(describe(found[kSource], inventory_, kSource),
            describe(found[kTarget], inventory_, kTarget));

    // A standby shows up to 32 values more than its primary has handed out, and hands out none.
    if (standby.side == kSource) return std::move(outcome_);
    on_both_sides([&](Side side) { return read_positions(databases_[side], pairs_, side), 0; });
    keep_those_behind();
    if (standby.side && !pairs_.empty()) {
      standby.catch_up();
      read_positions(databases_[kTarget], pairs_, kTarget);
      keep_those_behind();
    }
    for (const Pair& pair : pairs_) report_behind(pair);
    return std::move(outcome_);
  }

 private:
  // A column's sequence keeps its name when the table is renamed, so the column counts for more.
  void pair_up(const std::vector<Sequence>& sources, const std::vector<Sequence>& targets) {
    std::map<const Namesakes*, const Sequence*> by_name;
    std::multimap<decltype(Sequence::owner), const Sequence*> by_owner;
    for (const Sequence& target : targets) {
      by_name[target.namesakes] = &target;
      if (target.owner.first) by_owner.emplace(target.owner, &target);
    }
    for (const Sequence& source : sources) {
      if (!is_wanted(source)) {
        if (source.relation->selected) outcome_.excluded.push_back(source.relation->name);
        continue;
      }
      const Sequence* target =
          by_name.contains(source.namesakes) ? by_name[source.namesakes] : nullptr;
      const auto owned = by_owner.find(source.owner);
      if (owned != by_owner.end() && (!target || target->owner != source.owner))
        target = owned->second;
      if (target) {
        add({source, *target});
      } else if (!source.owner.first || (*source.owner.first)[kTarget]) {
        outcome_.findings.push_back({"missing", "sequence", "", source.relation->name, ""});
      }
    }
  }

  // One that belongs to an excluded table goes with it, unless a selected table uses it too.
  bool is_wanted(const Sequence& source) const {
    return (source.relation->selected && (!source.has_owner || source.relation->of_extension)) ||
           std::ranges::any_of(source.tables, [&](const std::string& oid) {
             return inventory_.find(kSource, oid) != nullptr;
           });
  }

  void add(Pair pair) {
    const auto& [source, target] = pair;
    if (source.definition() != target.definition()) {
      outcome_.findings.push_back(
          {"changed", "sequence", "", source.relation->name,
           "SOURCE " + source.definition() + "; TARGET " + target.definition()});
    }
    for (const Side side : kSides) {
      const Relation& relation = *pair[side].relation;
      if (relation.unlogged_on_standby) return outcome_.unlogged.push_back(relation.name);
      if (relation.readable) continue;
      return outcome_.errors.push_back(fill("{side}: permission denied for sequence {name}",
                                            {{"side", label_of(side)}, {"name", relation.name}}));
    }
    ++outcome_.compared;
    pairs_.push_back(std::move(pair));
  }

  void keep_those_behind() {
    std::erase_if(pairs_, [](const Pair& pair) { return shortfall(pair) <= 0; });
  }

  void report_behind(const Pair& pair) {
    const auto& [source, target] = pair;
    const auto text = [](const Position& position) {
      return (position.is_called ? "is at " : "starts at ") + std::to_string(position.last_value);
    };
    const Finding& finding = outcome_.findings.emplace_back(
        Finding{"behind", "sequence", "", target.relation->name,
                "SOURCE " + text(source.position) + ", TARGET " + text(target.position)});
    if (const auto position = position_past_source(pair)) {
      outcome_.behind.push_back({target.relation->name, target.relation->oid, target.increment,
                                 position->last_value, position->is_called, target.tables,
                                 finding});
    }
  }

  const Databases& databases_;
  const Inventory& inventory_;
  std::vector<Pair> pairs_;
  SequenceOutcome outcome_;
};

}  // namespace

SequenceOutcome compare_sequences(const Databases& databases, const Inventory& inventory,
                                  const Standby& standby) {
  const bool has_any = std::ranges::any_of(inventory.all(), [](const Namesakes& relations) {
    return relations[kSource] && relations[kSource]->kind == 'S';
  });
  return has_any ? SequenceComparison(databases, inventory).run(standby) : SequenceOutcome{};
}

}  // namespace hellpk::cli

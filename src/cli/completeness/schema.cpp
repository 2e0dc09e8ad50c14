// What SOURCE has, TARGET must have. What only TARGET has is a finding if it can change a result or
// refuse a write, and otherwise a remark.
#include "cli/completeness/schema.h"

#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "cli/compare/columns.h"
#include "cli/completeness/definition.h"
#include "cli/completeness/parts.h"

namespace hellpk::cli {
namespace {

constexpr int kFirstVersionWithExtract = 140000;

bool has_parts(const Relation& relation) {
  return relation.kind != 'S' && relation.kind != 'v' && !relation.of_extension;
}

// One part of a table, on one side or on both.
using Match = Both<const Part*>;

class SchemaComparison {
 public:
  SchemaComparison(const Databases& databases, const Inventory& inventory,
                   const CompareOptions& options)
      : inventory_(inventory),
        options_(options),
        extract_is_date_part_((databases[kSource].server_version() < kFirstVersionWithExtract) !=
                              (databases[kTarget].server_version() < kFirstVersionWithExtract)),
        parts_(on_both_sides([&](Side side) { return read(databases[side], side); })) {}

  Outcome run() {
    // Roots come first, as what is said of one is not repeated for each of its partitions.
    for (const bool partitions : {false, true}) {
      for (const Namesakes& relations : inventory_.all()) {
        const Side side = relations[kSource] ? kSource : kTarget;
        if (relations[side]->root.empty() != partitions) compare(relations, side);
      }
    }
    for (const auto& [source, target] :
         match({parts_[kSource][kDatabase], parts_[kTarget][kDatabase]})) {
      if (!source || !target || alike(*source, *target)) continue;
      if (source->object == "locale") {
        remark({"changed", "database", "", "locale", contrast(source, target)});
      } else {
        report({"changed", "type", "", source->quoted, contrast(source, target)});
      }
    }
    return std::move(outcome_);
  }

 private:
  std::map<std::string, Parts> read(Connection& connection, Side side) const {
    std::vector<std::string> oids;
    for (const auto& [source, target] : inventory_.all()) {
      if (source && target && has_parts(*source) && has_parts(*target))
        oids.push_back((side == kSource ? source : target)->oid);
    }
    return read_parts(connection, oids);
  }

  // `side` is the first that has the relation.
  void compare(const Namesakes& relations, Side side) {
    const auto& [source, target] = relations;
    const Relation& relation = *relations[side];
    root_ = relation.root.empty() ? &relations : inventory_.find(side, relation.root);
    if (!source || !target) return report_lone(relation, side);
    if (source->kind == 'S' && target->kind == 'S') return;

    const auto is_table = [](const Relation& r) { return r.kind == 'r' || r.kind == 'p'; };
    if (source->kind != target->kind && !(is_table(*source) && is_table(*target))) {
      const auto kind_of = [](Relation r) { return r.root.clear(), r.noun(); };
      return report({"changed", source->noun(), "", source->name,
                     "SOURCE has a " + kind_of(*source) + ", TARGET a " + kind_of(*target)});
    }
    if (source->populated != target->populated) {
      report({"unpopulated", source->noun(), "", source->name,
              std::string("in ") + label_of(source->populated ? kTarget : kSource) +
                  ", where it needs REFRESH MATERIALIZED VIEW"});
    }
    if (!has_parts(*source) || !has_parts(*target)) return;
    ++outcome_.compared;
    if (parts_[kSource][source->oid] == parts_[kTarget][target->oid]) return;
    std::vector<Match> matches =
        match({parts_[kSource][source->oid], parts_[kTarget][target->oid]});
    // The order is worth a word only if the columns are the same.
    std::stable_partition(matches.begin(), matches.end(), [](const Match& parts) {
      return !parts[kSource] || parts[kSource]->object != "column order";
    });
    for (const Match& parts : matches) compare(*source, parts);
  }

  void report_lone(const Relation& relation, Side side) {
    if (relation.kind == 'S') return;
    const bool is_partition = !relation.root.empty();
    if (is_partition && (!root_ || !(*root_)[other(side)] || was_said("partition key"))) return;
    const Finding finding{side == kSource ? "missing" : "extra", relation.noun(), "", relation.name,
                          ""};
    // A partition's rows are compared as its root's, and the others have none.
    const bool is_harmless = is_partition || relation.kind == 'v' || relation.kind == 'f';
    (side == kTarget && is_harmless) ? remark(finding) : report(finding);
  }

  void compare(const Relation& table, const Match& parts) {
    const auto [source, target] = parts;
    const Part& part = source ? *source : *target;
    const bool is_alike = source && target && alike(*source, *target);
    if (is_alike && (target->defect.empty() || !source->defect.empty())) {
      if (source->name != target->name && !part.inherited)
        remark(
            {"renamed", part.object, table.name, part.quoted, "TARGET calls it " + target->quoted});
      return;
    }
    if (part.object == "column order") {
      if (source && target && !was_said("column"))
        remark({"reordered", "columns of", "", table.name, contrast(source, target)});
      return;
    }
    if (part.name.empty()) return compare_property(table, part.object, contrast(source, target));
    if (part.object == "column" && is_excluded_column(options_, part.name)) return;
    if (part.inherited && !table.root.empty() && was_said(part.object)) return;

    Finding finding{"", part.object, table.name, part.quoted, part.definition};
    if (source && target) {
      finding.problem = is_alike ? "invalid" : "changed";
      finding.detail = is_alike ? target->defect : contrast(source, target);
    } else {
      finding.problem = source ? "missing" : "extra";
      // An index whose build failed serves no query, and is in no dump.
      const bool is_idle = source ? !part.defect.empty() : !part.definition.starts_with("UNIQUE");
      if (part.object == "index" && is_idle) {
        if (source) finding.detail += ", which is invalid in SOURCE";
        if (!part.inherited) remark(finding);
        return;
      }
    }
    if (table.root.empty()) said_.emplace(root_, part.object);
    report(std::move(finding));
  }

  // A table may be partitioned in another way, as long as it has the same rows and rules.
  void compare_property(const Relation& table, const std::string& property, std::string detail) {
    const Finding finding{"changed", table.noun(), "", table.name, std::move(detail)};
    if (property == "partition key") {
      said_.emplace(root_, property);
      remark(finding);
    } else if (property != "partition bound" || !was_said("partition key")) {
      report(finding);
    }
  }

  // A constraint or an index does its job under any name. The closest matches are made first.
  std::vector<Match> match(const Both<std::span<const Part>>& parts) const {
    std::vector<Match> matches;
    Both<std::vector<const Part*>> rest;
    for (const Side side : kSides) {
      for (const Part& part : parts[side]) rest[side].push_back(&part);
    }
    const auto match_by = [&](const auto& key_of) {
      std::multimap<std::string, const Part**> targets;
      for (const Part*& part : rest[kTarget]) targets.emplace(key_of(*part), &part);
      for (const Part*& part : rest[kSource]) {
        const auto found = targets.find(key_of(*part));
        if (found == targets.end()) continue;
        matches.push_back({std::exchange(part, nullptr), std::exchange(*found->second, nullptr)});
        targets.erase(found);
      }
      for (auto& unmatched : rest) std::erase(unmatched, nullptr);
    };
    const auto by_name = [&](const Part& part) {
      return part.object + ' ' + (part.object == "type" ? canonical(part.name) : part.name);
    };
    const auto by_meaning = [&](const Part& part) {
      const bool is_nameless = part.object == "constraint" || part.object == "index";
      return is_nameless ? part.object + ' ' + canonical(part.definition) : by_name(part);
    };
    match_by(
        [&](const Part& part) { return by_name(part) + '\0' + part.definition + part.defect; });
    match_by([&](const Part& part) { return by_meaning(part) + '\0' + part.defect; });
    match_by(by_meaning);
    match_by(by_name);
    for (const Part* part : rest[kSource]) matches.push_back({part, nullptr});
    for (const Part* part : rest[kTarget]) matches.push_back({nullptr, part});
    return matches;
  }

  std::string canonical(const std::string& definition) const {
    return canonical_definition(definition, extract_is_date_part_);
  }

  bool alike(const Part& source, const Part& target) const {
    return source.definition == target.definition ||
           canonical(source.definition) == canonical(target.definition);
  }

  static std::string contrast(const Part* source, const Part* target) {
    if (source && target) return "SOURCE " + source->definition + "; TARGET " + target->definition;
    return source ? "only SOURCE's is " + source->definition
                  : "only TARGET's is " + target->definition;
  }

  bool was_said(const std::string& object) const { return said_.contains({root_, object}); }
  void report(Finding finding) { outcome_.findings.push_back(std::move(finding)); }
  void remark(const Finding& finding) { outcome_.remarks.push_back(finding.line()); }

  const Inventory& inventory_;
  const CompareOptions& options_;
  const bool extract_is_date_part_;
  Both<std::map<std::string, Parts>> parts_;
  const Namesakes* root_ = nullptr;  // of the relation at hand
  std::set<std::pair<const Namesakes*, std::string>>
      said_;  // the kinds of part that differ in a root
  Outcome outcome_;
};

}  // namespace

Outcome compare_schema(const Databases& databases, const Inventory& inventory,
                       const CompareOptions& options) {
  return SchemaComparison(databases, inventory, options).run();
}

}  // namespace hellpk::cli

#include "cli/completeness/inventory.h"

namespace hellpk::cli {
namespace {

// A partition goes with its parent, in whatever schema it lies.
class Listing {
 public:
  Listing(const Relations& relations, const Selection& selection) : selection_(selection) {
    for (const auto& entry : relations) by_oid_[entry.second.oid] = &entry;
  }

  bool is_wanted(const Relation& relation) const {
    if (relation.root.empty()) return relation.is_wanted;
    const auto root = by_oid_.find(relation.root);
    return root != by_oid_.end() && root->second->second.is_wanted;
  }

  bool is_selected(const RawName& name, const Relation& relation) const {
    const auto parent = by_oid_.find(relation.parent);
    if (parent == by_oid_.end()) return selection_.includes(name.first, name.second);
    return !selection_.excludes(name) && is_selected(parent->second->first, parent->second->second);
  }

 private:
  const Selection& selection_;
  std::map<std::string_view, const Relations::value_type*> by_oid_;
};

}  // namespace

Inventory::Inventory(const Databases& databases, const Selection& selection,
                     const Both<std::string>& condition) {
  const Both<Relations> relations = list_relations(databases, condition);
  std::map<RawName, Namesakes> by_name;
  for (const Side side : kSides) {
    const Listing listing(relations[side], selection);
    for (const auto& [name, relation] : relations[side]) {
      if (!listing.is_wanted(relation)) continue;
      if (selection.excludes(name)) excluded_.push_back(relation.name);
      const bool selected = listing.is_selected(name, relation);
      if (selected || (relation.kind == 'S' && !selection.excludes(name)))
        by_name[name][side] = Item{relation, selected};
    }
  }
  for (auto& [name, namesakes] : by_name) {
    for (const Side side : kSides) {
      if (const auto& relation = namesakes[side]) by_oid_[side][relation->oid] = all_.size();
    }
    all_.push_back(std::move(namesakes));
  }
}

const Namesakes* Inventory::find(Side side, const std::string& oid) const {
  const auto found = by_oid_[side].find(oid);
  return found == by_oid_[side].end() ? nullptr : &all_[found->second];
}

}  // namespace hellpk::cli

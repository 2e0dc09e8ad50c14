// The types of columns, taken apart through domains, arrays, composites and ranges.
#pragma once

#include <algorithm>
#include <functional>
#include <map>

#include "cli/db/connection.h"

namespace hellpk::cli {

// A domain is given as its base type.
struct Type {
  enum class Form { kScalar, kArray, kComposite, kRange, kMultirange };
  // What must be done to a scalar so that it compares with the other side's.
  enum class Reading {
    kAsStored,
    kText,         // its text is taken, as there is no binary output to rely on
    kNumber,       // without the zeros that a larger scale adds
    kFloat,        // real against double precision
    kTimestamp,    // date against timestamp
    kTrimmed,      // without the spaces that a longer char(n) adds
    kXml,          // without what a dump drops
    kOrderedText,  // its text lists keys in an order that depends on the encoding
  };

  Form form = Form::kScalar;
  std::string name;  // with no length
  // Of a scalar: the same for those whose values encode alike. "enum" stands for every enum.
  std::string scalar;
  int modifier = -1;  // as in pg_attribute.atttypmod
  bool is_built_in = false;
  bool is_domain = false;
  bool is_object_name = false;  // such as regclass, whose text depends on the search path
  bool is_textual = false;      // of a scalar: its values may hold characters beyond ASCII
  bool has_binary_output = false;
  std::vector<Type> parts;  // the fields, or the one type of the elements or bounds
  std::string field;        // its name in the composite that it is a part of

  // These depend on the other side's type too, and are set by match_types().
  Reading reading = Reading::kAsStored;
  bool has_reordered_fields = false;
  bool is_wide = false;  // an integer that is a bigint on either side

  // Whether the type, or any part of it, passes the test.
  bool holds(const auto& test) const {
    return std::invoke(test, *this) ||
           std::ranges::any_of(parts, [&](const Type& part) { return part.holds(test); });
  }
  bool holds_scalar(std::string_view wanted) const;
  bool has_domain_inside() const;
  // The same for types whose texts have any fields in the same order.
  std::string layout() const;
  void set_modifier(int declared);
};

// The types of some relations' columns.
class Types {
 public:
  // It takes the text of an array of the relations' OIDs.
  static Query query(const std::string& relations);

  // The answers must outlive this.
  explicit Types(const Result& answer);

  // A domain, an array, a composite or a range is known only once add() has had the answer to
  // parts_query().
  bool is_known(const std::string& oid) const { return entries_.contains(oid); }
  bool lacks_parts() const { return !having_parts_.empty(); }
  Query parts_query() const;
  void add(const Result& answer);

  // Nothing if the type was dropped meanwhile.
  std::optional<Type> find(const std::string& oid) const;

 private:
  struct Entry {
    const Result* answer;
    int row;
  };

  std::multimap<std::string, Entry> entries_;  // by OID: one for each part, in order
  std::vector<std::string> having_parts_;
};

}  // namespace hellpk::cli

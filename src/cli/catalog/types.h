// The types of columns, taken apart through domains, arrays, composites and ranges.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cli/db/connection.h"

namespace hellpk::cli {

// A domain is given as its base type.
struct Type {
  enum class Form { kScalar, kArray, kComposite, kRange, kMultirange };

  Form form = Form::kScalar;
  std::string name;  // with no length
  // Of a scalar: the same for those whose values encode alike. "enum" stands for every enum.
  std::string scalar;
  bool is_object_name = false;  // such as regclass, whose text depends on the search path
  bool is_domain = false;
  bool is_textual = false;  // of a scalar: its values may hold characters beyond ASCII
  std::vector<Type> parts;  // the fields, or the one type of the elements or bounds
  std::string field;        // its name in the composite that it is a part of

  // The same for types whose values encode alike.
  std::string encoding() const;
  // The same if their texts also have any fields in the same order.
  std::string layout() const;
  bool holds(const std::string& wanted_scalar) const;
  bool holds_object_names() const;
  bool holds_text() const;
  bool has_domain_inside() const;
  // An expression for `value` whose text reads back as the same value.
  std::string exact_text(const std::string& value) const;
};

// By OID.
std::map<std::string, Type> describe_types(Connection& connection,
                                           const std::vector<std::string>& oids);

}  // namespace hellpk::cli

#include "cli/base/text.h"

#include <algorithm>
#include <stdexcept>

namespace hellpk::cli {

std::string fill(std::string_view pattern,
                 std::initializer_list<std::pair<std::string_view, std::string_view>> values) {
  std::string out;
  for (size_t open; (open = pattern.find('{')) != pattern.npos;) {
    const size_t close = pattern.find('}', open);
    const std::string_view name = pattern.substr(open + 1, close - open - 1);
    const auto* value = std::find_if(values.begin(), values.end(),
                                     [&](const auto& entry) { return entry.first == name; });
    if (value == values.end()) throw std::logic_error("no value for " + std::string(name));
    out.append(pattern.substr(0, open)).append(value->second);
    pattern.remove_prefix(close + 1);
  }
  return out.append(pattern);
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
  std::string out;
  for (size_t i = 0; i < pieces.size(); ++i) out.append(i > 0 ? separator : "").append(pieces[i]);
  return out;
}

std::string join_few(const std::vector<std::string>& pieces) {
  constexpr size_t kMostShown = 10;
  if (pieces.size() <= kMostShown) return join(pieces);
  return join({pieces.begin(), pieces.begin() + kMostShown}) + ", ...";
}

std::string lower_case(std::string text) {
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
  return text;
}

std::vector<std::string> numbered(const std::string& prefix, size_t count) {
  std::vector<std::string> names(count, prefix);
  for (size_t i = 0; i < count; ++i) names[i] += std::to_string(i + 1);
  return names;
}

std::string counted(int64_t count, std::string_view noun) {
  return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

}  // namespace hellpk::cli
